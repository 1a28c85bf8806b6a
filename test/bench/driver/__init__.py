"""Runs mpi-bench and some applications on ferry and on the stock components, and compares them."""
