"""The simulation of TIDL's quantisation, and the advice that comes from it."""
