"""The compiler, the VM and the codec on their own: `pytest tools/bench`."""

import pytest

import qoqivm
from qoqivm.vm import bytecode
from qoqivm.vm.snapshot import Saver, pack, restore, unpack
from qoqivm.vm.values import Struct, shape
from tools import compute
from tools.bench.samples import flow_of

LINE = shape("Line", None, ("sku", "count", "cents"))


def lines(count):
    return [Struct(LINE, [f"sku-{i}", i, 100 * i]) for i in range(count)]


@pytest.fixture(scope="module")
def program():
    return qoqivm.compile(flow_of(1000)).bytecode


@pytest.mark.parametrize("length", [100, 1000, 10_000])
def test_compile(benchmark, length):
    assert benchmark(qoqivm.compile, flow_of(length)).bytecode.flows


def test_load_bytecode(benchmark, program):
    assert benchmark(bytecode.load, bytecode.dump(program)).flows.keys() == program.flows.keys()


@pytest.mark.parametrize("name", compute.names())
def test_compute(benchmark, name):
    compiled, output = qoqivm.compile_file(compute.PROGRAMS / f"{name}.qi"), []
    benchmark.pedantic(compiled.run, kwargs={"write": output.append}, rounds=3)
    assert output


@pytest.mark.parametrize("count", [1, 10_000])
def test_pack_and_unpack(benchmark, count):
    value = lines(count)
    assert len(benchmark(lambda: unpack(pack(value)))) == count


@pytest.mark.parametrize("count", [1, 10_000])
def test_save_one_change(benchmark, program, count):
    saver, held = Saver(program), lines(count)
    roots = {0: (held,)}
    saver.save(roots, roots)

    def change_and_save():
        held[0].fields[1] += 1
        if saver.touched is not None:
            saver.touched[id(held[0])] = held[0]
        return saver.save(roots, roots)

    assert benchmark(change_and_save).data


@pytest.mark.parametrize("count", [1, 10_000])
def test_restore(benchmark, program, count):
    part = Saver(program).save({0: (lines(count),)}, [0])
    roots, _ = benchmark(restore, [part.data], program)
    assert len(roots[0][0]) == count
