// clang's CUDA headers include this one, which a toolkit may lack.
