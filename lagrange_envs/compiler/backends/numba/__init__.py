"""The numba back end. Each instruction of a kernel serves several envs.

numba's own vectoriser gives up at branches and inner loops, so a graph is written out as LLVM vector instructions
and handed to numba through its extension API.
"""

from lagrange_envs.compiler.backends.numba.kernel import Kernel

__all__ = ["Kernel"]
