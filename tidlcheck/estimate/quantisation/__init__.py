"""The simulation of TIDL's quantisation."""
