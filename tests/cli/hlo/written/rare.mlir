func.func @main(%x: tensor<3x4xf32>, %words: tensor<2x2xi64>, %flag: tensor<i1>) {
  %low = stablehlo.constant dense<-2.0> : tensor<f32>
  %high = chlo.constant dense<3.0> : tensor<f32>
  %clamped = stablehlo.clamp %low, %x, %high : (tensor<f32>, tensor<3x4xf32>, tensor<f32>) -> tensor<3x4xf32>
  %mapped = "stablehlo.map"(%x, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %product = stablehlo.multiply %a, %b : tensor<f32>
    %one = stablehlo.add %low, %high : tensor<f32>
    %sum = stablehlo.add %product, %one : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {dimensions = array<i64: 0, 1>} : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  %column = stablehlo.constant dense<[10.0, 20.0, 30.0]> : tensor<3xf32>
  %added = chlo.broadcast_add %x, %column {broadcast_dimensions = array<i64: 0>} : (tensor<3x4xf32>, tensor<3xf32>) -> tensor<3x4xf32>
  %infinite = chlo.is_pos_inf %x : tensor<3x4xf32> -> tensor<3x4xi1>
  %twice = stablehlo.broadcast %x, sizes = [2] : (tensor<3x4xf32>) -> tensor<2x3x4xf32>
  %size = stablehlo.get_dimension_size %x, dim = 1 : (tensor<3x4xf32>) -> tensor<i32>
  %chosen = "stablehlo.if"(%flag) ({
    stablehlo.return %x : tensor<3x4xf32>
  }, {
    %negated = stablehlo.negate %x : tensor<3x4xf32>
    stablehlo.return %negated : tensor<3x4xf32>
  }) : (tensor<i1>) -> tensor<3x4xf32>
  %signal = stablehlo.iota dim = 1 : tensor<1x6x1xf32>
  %taps = stablehlo.constant dense<[[[1.0]], [[2.0]], [[3.0]]]> : tensor<3x1x1xf32>
  %filtered = stablehlo.convolution(%signal, %taps) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {reverse = [true]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x6x1xf32>, tensor<3x1x1xf32>) -> tensor<1x4x1xf32>
  %squared = stablehlo.dot %words, %words : (tensor<2x2xi64>, tensor<2x2xi64>) -> tensor<2x2xi64>
  %first = stablehlo.constant dense<[7, 4, -8]> : tensor<3xi4>
  %second = stablehlo.constant dense<[2, 4, -1]> : tensor<3xi4>
  %wrapped = stablehlo.add %first, %second : tensor<3xi4>
  %empty = stablehlo.slice %x [1:1, 0:4] : (tensor<3x4xf32>) -> tensor<0x4xf32>
  %nine = stablehlo.constant dense<9.0> : tensor<f32>
  %initial = stablehlo.reduce(%empty init: %nine) applies stablehlo.maximum across dimensions = [0] : (tensor<0x4xf32>, tensor<f32>) -> tensor<4xf32>
  return %clamped, %mapped, %added, %infinite, %twice, %size, %chosen, %filtered, %squared, %wrapped, %empty, %initial
    : tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xi1>, tensor<2x3x4xf32>, tensor<i32>, tensor<3x4xf32>,
      tensor<1x4x1xf32>, tensor<2x2xi64>, tensor<3xi4>, tensor<0x4xf32>, tensor<4xf32>
}
