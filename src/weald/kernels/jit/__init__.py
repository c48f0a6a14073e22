"""How kernels are compiled, and the primitives that they are written in. The only code that knows Numba and LLVM."""
