#include "matmul/finish_kernel.cuh"
