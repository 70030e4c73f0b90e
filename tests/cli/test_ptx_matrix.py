"""The tensor cores and the TMA, through `systole run`."""

from pathlib import Path

import numpy as np
import pytest
from harness import refusal, systole
from matrix_copies import COPIES, Box, load, store, trials
from matrix_products import PRODUCTS
from matrix_program import Program
from matrix_wmma import WMMA

PROGRAMS = PRODUCTS | WMMA | COPIES


def write_launch(program):
    Path("kernel.ptx").write_text(program.ptx())
    np.save("memory.npy", np.frombuffer(program.image or bytes(4), np.int32))
    Path("launch.yaml").write_text(
        f"kernel: kernel.ptx\ngrid: [{program.blocks}]\nblock: [{program.threads}]\nshared_bytes: {program.shared}\n"
        "buffers:\n  memory: {file: memory.npy}\nargs: [memory]\n"
    )
    return "run launch.yaml"


@pytest.mark.parametrize("name", PROGRAMS)
def test_trials_leave_what_numpy_expects(name):
    program = PROGRAMS[name]()
    systole(f"{write_launch(program)} -p h100 --out memory=after.npy")
    assert program.checks
    assert program.failures(np.load("after.npy").view(np.uint8)) == []


def one_statement(statement, **settings):
    program = Program(shared=2048, **settings)
    program.add(statement.format(r="value", r2="{value, word}", r4="{value, word, index, block}"))
    return write_launch(program)


MMA = "mma.sync.aligned.{} {{r4}}, {{r4}}, {{r2}}, {{r4}}"
WGMMA = "wgmma.mma_async.sync.aligned.{} {{r4}}, address, address, 1, {}"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (MMA.format("m16n8k32.row.col.f32.bf16.bf16.f32"), ".bf16 has no shape .m16n8k32; it has .m16n8k8 .m16n8k16"),
        (MMA.format("m16n8k16.col.col.f32.f16.f16.f32"), "only the layouts .row.col"),
        (MMA.format("m16n8k16.row.col.f32.f16.bf16.f32"), ".f16 cannot be multiplied by .bf16"),
        (MMA.format("m16n8k32.row.col.f32.s8.s8.f32"), "products of .s8 cannot be summed as .f32"),
        (MMA.format("m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32"), ".kind::f8f6f4 came after sm_90a"),
        (MMA.format("m16n8k256.row.col.s32.b1.b1.s32"), ".b1 needs .and.popc or .xor.popc"),
        ("mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {r4}, {r4}, {r4}, {r4}, {r}, 2", "from 0 to 1"),
        ("wmma.load.a.sync.aligned.row.m16n16k8.bf16 {r4}, [generic]", ".m16n16k8 has no such matrix of .bf16"),
        ("wmma.load.a.sync.aligned.col.m8n8k32.s4 {r}, [generic]", "A must be .row and B .col"),
        ("ldmatrix.sync.aligned.m16n16.x1.trans.b8 {r2}, [generic]", "the only shape is .m8n8"),
        (WGMMA.format("m64n12k8.f32.tf32.tf32", "1, 1"), "N must be a multiple of 8"),
        (WGMMA.format("m64n8k16.f32.tf32.tf32", "1, 1"), "the shapes of .tf32 are .m64nNk8"),
        (WGMMA.format("m64n8k8.f32.tf32.tf32", "2, 1"), "scale-a must be 1 or -1"),
        ("cp.async.bulk.prefetch.tensor.4d.L2.global.im2col [generic, {r4}], {r2}", "im2col mode is not modelled"),
        ("cp.async.bulk.prefetch.tensor.3d.L2.global [generic, {r2}]", "one coordinate for each dimension: 3, not 2"),
        ("tensormap.replace.tile.swizzle_mode.b1024.b32 [generic], 4", ".swizzle_mode must be from 0 to 3"),
    ],
)
def test_forms_that_do_not_exist_are_refused_by_line(statement, message):
    error = refusal(f"{one_statement(statement)} -p h100")
    assert message in error
    assert "kernel.ptx:17" in error


@pytest.mark.parametrize(
    ("statement", "needed"),
    [
        (MMA.format("m16n8k32.row.col.f32.e4m3.e4m3.f32"), "sm_89"),
        (WGMMA.format("m64n8k8.f32.tf32.tf32", "1, 1"), "sm_90"),
    ],
)
def test_an_a100_refuses_later_forms(statement, needed):
    assert needed in refusal(f"{one_statement(statement, target='sm_80')} -p a100")


def fault(command):
    return systole(f"{command} -p h100", status=1).stderr


def test_a_descriptor_outside_shared_memory_is_a_fault():
    statement = "mov.b64 address, 0x3000; " + WGMMA.format("m64n8k8.f32.tf32.tf32", "1, 1")
    assert "descriptor of B (start 0x30000" in fault(one_statement(statement, threads=128))


def test_a_product_on_part_of_a_warp_is_a_fault():
    statement = MMA.format("m16n8k16.row.col.f32.f16.f16.f32") + "; st.b32 [generic], {r}"
    assert "all 32 lanes" in fault(one_statement(statement, threads=20))


@pytest.mark.parametrize(
    ("action", "box", "message"),
    [
        (load, Box("f16", (64, 8), (64, 8), (0, 0), 64), "at most the swizzle's 64"),
        (load, Box("f16", (64, 8), (16, 8), (3, 0)), "innermost coordinate is 3, and must be a multiple of 8"),
        (store, Box("f16", (64, 8), (16, 8), (0, -1)), "coordinate 1 is -1, but only a load may"),
    ],
)
def test_a_tensor_copy_that_a_gpu_would_reject_is_a_fault(action, box, message):
    assert message in fault(write_launch(trials(action, [box])))
