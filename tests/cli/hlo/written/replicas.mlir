module attributes {mhlo.num_replicas = 4 : i32} {
  func.func @main(%x: tensor<6xi32>) -> (tensor<6xi32>, tensor<6xi32>, tensor<ui32>) {
    %mixed = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.xor %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<6xi32>) -> tensor<6xi32>
    %told = "stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[2, 0], [1, 3]]> : tensor<2x2xi64>} : (tensor<6xi32>) -> tensor<6xi32>
    %own = stablehlo.replica_id : tensor<ui32>
    return %mixed, %told, %own : tensor<6xi32>, tensor<6xi32>, tensor<ui32>
  }
}
