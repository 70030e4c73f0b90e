// A weight-stationary array with shadow weights. Each PE does bf16 * bf16 + f32 with one rounding, to nearest even:
// exact for zeros and normal numbers, with no subnormals, Inf or NaN. A register that holds nothing is 0.
module systolic_array #(
    parameter int ROWS = 4,
    parameter int COLS = 4
) (
    input  logic        clk,
    input  logic        reset,
    output logic        ready,
    input  logic        start,       // A fold loads for ROWS clocks, then streams for `steps`.
    input  logic [31:0] steps,
    output logic        done,        // A fold's last sum has reached the last PE.
    input  logic [15:0] top [COLS],  // A bus down each column, for weights. Both edges take skewed data.
    input  logic [15:0] left[ROWS],

    output logic [15:0] shadow    [ROWS][COLS],
    output logic [15:0] weight    [ROWS][COLS],
    output logic [15:0] activation[ROWS][COLS],
    output logic [31:0] sum       [ROWS][COLS]
);
  function automatic logic [31:0] multiply_add(logic [15:0] a, logic [15:0] b, logic [31:0] c);
    /*verilator no_inline_task*/
    int product_exponent = int'(a[14:7]) + int'(b[14:7]) - 126;
    int gap = product_exponent - int'(c[30:23]);
    int exponent = gap > 0 ? product_exponent : int'(c[30:23]);
    longint product = (64'({1'b1, a[6:0]}) * 64'({1'b1, b[6:0]})) << 40;
    longint addend = 64'({c[30:23] != 0, c[22:0]}) << 32;
    longint total;
    logic [63:0] bits;
    if (a[14:7] == 0 || b[14:7] == 0) return c;
    // Shifted by 32, a term is already too small to move the rounding, so no sticky bit is needed.
    if (gap > 0) addend >>= gap < 32 ? gap : 32;
    else product >>= -gap < 32 ? -gap : 32;
    total = (a[15] != b[15] ? -product : product) + (c[31] ? -addend : addend);
    if (total == 0) return 0;
    bits = total < 0 ? -total : total;
    for (int shift = 32; shift > 0; shift /= 2) begin
      if (bits >> (64 - shift) == 0) begin
        bits <<= shift;
        exponent -= shift;
      end
    end
    return {total < 0, 8'(exponent + 8), bits[62:40]} + 32'(bits[39] && (bits[40] || bits[38:0] != 0));
  endfunction

  // Counters at the first PE. One fold loads while the one before it streams.
  logic [31:0] rows_left, steps_left, next_steps;
  logic loaded;
  wire [31:0] loading = start ? ROWS : rows_left;
  assign ready = rows_left == 0 && steps_left <= ROWS;

  // Control moves with the data, so all PEs with the same row + column see the same.
  typedef struct packed {logic latch, swap, valid, last;} control_t;
  localparam int DIAGONALS = ROWS + COLS - 1;
  control_t [DIAGONALS-1:0] delayed;
  wire control_t [DIAGONALS:0] control = {delayed, start, loaded, steps_left != 0, steps_left == 1};
  assign done = control[DIAGONALS].last;

  always_ff @(posedge clk) begin
    if (start) next_steps <= steps;
    if (loading == 1) steps_left <= start ? steps : next_steps;
    else steps_left <= steps_left - 32'(steps_left != 0);
    rows_left <= loading - 32'(loading != 0);
    loaded <= loading == 1;
    delayed <= control[DIAGONALS-1:0];
    if (reset) {rows_left, steps_left, loaded, delayed} <= '0;
  end

  for (genvar r = 0; r < ROWS; r++) begin : row
    for (genvar c = 0; c < COLS; c++) begin : col
      wire [15:0] held = control[r+c].swap ? shadow[r][c] : control[r+c].valid ? weight[r][c] : 0;
      wire [15:0] passing = c == 0 ? left[r] : activation[r][c==0?0 : c-1];
      wire [31:0] above = r == 0 ? 0 : sum[r==0?0 : r-1][c];
      always_ff @(posedge clk) begin
        shadow[r][c] <= reset ? 0 : control[r+c].latch ? top[c] : control[r+c].swap ? 0 : shadow[r][c];
        weight[r][c] <= reset ? 0 : held;
        activation[r][c] <= reset ? 0 : passing;
        sum[r][c] <= reset ? 0 : multiply_add(passing, held, above);
      end
    end
  end
endmodule
