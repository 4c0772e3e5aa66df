// Has no code. It is linked with OpenBLAS, so that packages know of the need, and host_blas.cpp can load both late.
typedef int Unused;
