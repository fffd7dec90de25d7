"""The log-likelihood of a precise chain, with its gradient. Nothing here is proved.

Messages are logarithms, so no state is ever lost to underflow. The derivative by such a logarithm is the
state's probability given all the rows, and that *posterior* is what the backward pass carries.
"""
