"""Turns a partition into findings: causes, their cost, and what breaks afterwards."""
