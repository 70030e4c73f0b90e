#pragma once

#include <systole/ptx/passes/flow_graph.hpp>
#include <systole/ptx/passes/pressure.hpp>

// What ptxas does, in the order in which assemble() does it. Each pass takes a graph that has been laid out, and
// changes no value. See docs/ptx-passes.md.
namespace systole::ptx::passes {

/// Gives a value that lives within one block a register of its own.
void rename_temporaries(FlowGraph& graph);

/// Propagates copies and constants, folds constants, and moves constant terms of addresses into their offsets. It may
/// remove edges, so the graph must be laid out again.
void propagate(FlowGraph& graph);

void remove_dead_code(FlowGraph& graph);

/// Joins loads of neighbouring words of shared memory into one of two or four, where their alignment is certain.
void widen_loads(FlowGraph& graph);

/// Makes free what machine code has as an operand, or as part of the instruction that reads it.
void fuse(FlowGraph& graph);

/// Gives both sides of a move one register where their lives allow, and prices the moves that stay.
void coalesce(FlowGraph& graph);

/// Turns the short arms of branches into guarded instructions. The graph must be laid out again.
void convert_branches(FlowGraph& graph);

/// Moves simple integer work to the multiplier, as IMAD.MOV, IMAD.IADD and IMAD.SHL, where that has less to do.
void balance_pipes(FlowGraph& graph);

/// Delays what takes more registers than it frees until its result is needed, where that lowers a block's pressure.
void sink(FlowGraph& graph, const Pressure& pressure);

/// Reorders each block so that a warp stalls less, keeping to `most_live` machine registers where the given order does.
void schedule(FlowGraph& graph, const Pressure& pressure, unsigned most_live);

}  // namespace systole::ptx::passes
