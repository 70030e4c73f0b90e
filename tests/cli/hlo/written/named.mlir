#file = loc("model.py":3:1)
func.func @main(%x: tensor<8x8xbf16> loc("x")) -> tensor<8x8xbf16> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16> loc(#layer)
  %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [0] : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16> loc(#layer)
  %2 = call @g(%1) : (tensor<8x8xbf16>) -> tensor<8x8xbf16> loc("jit(f)/head/jit(g)"(#file))
  return %2 : tensor<8x8xbf16> loc(#file)
}
func.func private @g(%x: tensor<8x8xbf16>) -> tensor<8x8xbf16> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16> loc("dot_general"(#file))
  return %0 : tensor<8x8xbf16>
}
#layer = loc("jit(f)/gr\C3\B6\C3\9Fe, \22a\22/dot_general"(#file))
