module attributes {mhlo.num_replicas = 4 : i32} {
  func.func @main(%x: tensor<16x16xf32>, %chosen: tensor<ui32>) -> tensor<16x16xf32> {
    %own = stablehlo.replica_id : tensor<ui32>
    %works = stablehlo.compare EQ, %own, %chosen, UNSIGNED : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
    %y = "stablehlo.if"(%works) ({
      %square = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<16x16xf32>, tensor<16x16xf32>) -> tensor<16x16xf32>
      stablehlo.return %square : tensor<16x16xf32>
    }, {
      stablehlo.return %x : tensor<16x16xf32>
    }) : (tensor<i1>) -> tensor<16x16xf32>
    return %y : tensor<16x16xf32>
  }
}
