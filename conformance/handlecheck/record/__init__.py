"""Recording a program that uses Arm NN.

A library that is preloaded into the program (`preload/`) logs calls with their raw addresses, one
file for each process. Afterwards `process.py` reads each log, and `transcript.py` gives the
objects and the memory their names in a trace.
"""
