"""StableHLO modules of any length."""

LAYER = """
    %a{i} = stablehlo.dot_general %x{i}, %w, contracting_dims = [1] x [0] : (T, tensor<128x128xbf16>) -> T
    %b{i} = stablehlo.multiply %a{i}, %a{i} : T
    %c{i} = stablehlo.reduce(%b{i} init: %zero) applies stablehlo.add across dimensions = [1] : (T, tensor<bf16>) -> R
    %d{i} = stablehlo.rsqrt %c{i} : R
    %e{i} = stablehlo.broadcast_in_dim %d{i}, dims = [0] : (R) -> T
    %f{i} = stablehlo.multiply %a{i}, %e{i} : T
    %g{i}:2 = stablehlo.while(%n = %first, %h = %f{i}) : tensor<i32>, T
    cond {{
      %more = stablehlo.compare LE, %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    }} do {{
      %next = stablehlo.add %n, %one : tensor<i32>
      %bent = func.call @bend(%h) : (T) -> T
      stablehlo.return %next, %bent : tensor<i32>, T
    }}
    %x{j} = stablehlo.add %x{i}, %g{i}#1 : T"""

MODULE = """module {{
  func.func public @main(%x0: T, %w: tensor<128x128xbf16>) -> T {{
    %zero = stablehlo.constant dense<0.0> : tensor<bf16>
    %first = stablehlo.constant dense<0> : tensor<i32>
    %one = stablehlo.constant dense<1> : tensor<i32>{body}
    return %x{layers} : T
  }}
  func.func private @bend(%x: T) -> T {{
    %y = stablehlo.tanh %x : T
    return %y : T
  }}
}}
"""


def long_module(layers: int) -> str:
    """Each layer has a product, a normalisation, a loop and a call."""
    text = MODULE.format(body="".join(LAYER.format(i=i, j=i + 1) for i in range(layers)), layers=layers)
    return text.replace("T", "tensor<8x128xbf16>").replace("R", "tensor<8xbf16>")
