"""The Python package against NumPy. PyTorch and CuPy are tested too where STRIDESCOPE_TEST_LIBRARIES names them."""

import importlib
import os
import sys
import threading
import unittest
from pathlib import Path

import numpy as np
import stridescope_kernels as sk

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
LIBRARIES = os.environ.get("STRIDESCOPE_TEST_LIBRARIES", "").split(",")


def reference(a, b):
    wide = np.int32 if a.itemsize < 4 else a.dtype
    return np.matmul(a.astype(wide), b.astype(wide))


def random_array(rng, shape, dtype, convert=np.asarray, steps=(1, 1, 1, 2, -1)):
    """Its axes lie in any order, and are sliced."""
    order, step = rng.permutation(len(shape)).tolist(), rng.choice(steps, len(shape)).tolist()
    bits = rng.integers(0, 2**64, [shape[axis] * abs(step[axis]) for axis in order], dtype=np.uint64).view(np.int64)
    whole = convert((bits >> (59 if dtype == np.float32 else rng.choice([0, 0, 31, 33, 48, 56]))).astype(dtype))
    permute = getattr(whole, "permute", whole.transpose)
    return permute(*np.argsort(order).tolist())[tuple(slice(None, None, each) for each in step)]


def random_shapes(rng):
    m, k, n = (int(rng.integers(rng.random() > 0.02, rng.choice([3, 12, 120]))) for _ in range(3))
    batch = rng.integers(1, 4, rng.choice([0, 0, 1, 2])).tolist()

    def with_batch(matrix):
        return [size if rng.random() < 0.7 else 1 for size in batch[rng.integers(0, len(batch) + 1) :]] + matrix

    return [k] if rng.random() < 0.1 else with_batch([m, k]), [k] if rng.random() < 0.1 else with_batch([k, n])


class Matmul(unittest.TestCase):
    def test_random_shapes_strides_and_types(self):
        rng = np.random.default_rng(1)
        for trial in range(1500):
            dtype = (*INTEGERS, np.float32)[trial % 9]
            a, b = (random_array(rng, shape, dtype) for shape in random_shapes(rng))
            expected = reference(a, b)
            result = sk.matmul(a, b)
            self.assertIs(type(result), type(expected))
            np.testing.assert_array_equal(result, expected, strict=True)
            if expected.ndim > 0:
                out = random_array(rng, expected.shape, expected.dtype)
                self.assertIs(sk.matmul(a, b, out=out), out)
                np.testing.assert_array_equal(out, expected)

    def test_narrow_types_do_not_wrap_as_numpy_s_do(self):
        a = np.full((2, 3), 100, np.int8)
        self.assertEqual(sk.matmul(a, a.T).tolist(), [[30000] * 2] * 2)

    def test_broadcast_swapped_and_unaligned_inputs(self):
        b = np.arange(60, dtype=np.int64).reshape(6, 10)
        unaligned = np.frombuffer(b"\0" + b.T.tobytes(), np.int64, offset=1).reshape(10, 6)
        for a in (np.broadcast_to(np.arange(6), (40, 6)), b.T.astype(">i8"), unaligned):
            np.testing.assert_array_equal(sk.matmul(a, b), a @ b)

    def test_the_output_may_be_an_input(self):
        a = np.arange(2500, dtype=np.int32).reshape(50, 50)
        expected = a @ a.T
        np.testing.assert_array_equal(sk.matmul(a, a.T, out=a), expected)

    def test_bad_arguments_are_named_and_nothing_is_written(self):
        a, out = np.ones((2, 3), np.int32), np.zeros((2, 2), np.int32)
        for error, words, arguments in [
            (ValueError, r"a is \(2, 3\) and b is \(2, 3\)", (a, a, out)),
            (ValueError, r"the output is \(2, 2\) in place of \(3, 3\)", (a.T, a, out)),
            (TypeError, "a is int32 and b is int64", (a, a.T.astype(np.int64), out)),
            (TypeError, "a is float64", (a * 0.5, a.T * 0.5, out)),
            (TypeError, "b is bool", (a, a.T > 0, out)),
            (TypeError, "out must be int32, not int8", (a.astype(np.int8), a.T.astype(np.int8), out.astype(np.int8))),
            (TypeError, "not list", ([[1]], a, out)),
            (TypeError, "mask", (np.ma.array(a), a.T, out)),
            (ValueError, "out must be writeable", (a, a.T, np.broadcast_to(out, (2, 2)))),
            (ValueError, "at least one axis", (np.ones((), np.int32), a, out)),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                sk.matmul(*arguments)
        self.assertFalse(out.any())

    def test_other_threads_run_meanwhile(self):
        # With no forced switches, this thread runs again only once the other gives up the GIL or ends.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        a, stop, products = np.ones((200, 200), np.int32), [], []

        def multiply():
            while not stop and len(products) < 20000:
                products.append(sk.matmul(a, a)[0, 0])

        worker = threading.Thread(target=multiply)
        worker.start()
        stop.append(True)
        worker.join()
        self.assertLess(len(products), 20000)


class Des(unittest.TestCase):
    def test_keys_in_any_form(self):
        keys = np.random.default_rng(2).integers(0, 256, (3, 10, 8), dtype=np.uint8)
        keys[0, 0] = 0xFE
        schedules = sk.des_schedules(keys)
        self.assertEqual((schedules.shape, schedules.dtype), ((3, 10, 32), np.uint32))
        self.assertEqual(set(schedules[0, 0, ::2]), {0xFCFCFCFC})
        np.testing.assert_array_equal(sk.des_schedules(keys[:, ::2]), schedules[:, ::2])
        np.testing.assert_array_equal(sk.des_schedules(keys[1].tobytes()), schedules[1])
        self.assertRaisesRegex(ValueError, "8 bytes", sk.des_schedules, keys[..., :7])
        self.assertRaisesRegex(TypeError, "not int64", sk.des_schedules, keys.astype(np.int64))


class Logic(unittest.TestCase):
    device = "cpu"

    def test_the_multiplier_multiplies(self):
        circuit = sk.Circuit(EXAMPLES / "multiplier.aig")
        self.assertEqual((circuit.inputs, circuit.outputs), ({"clk": 1, "a": 16, "b": 16}, {"product": 32}))
        for stimuli in (1, 2, 77):
            a, b = np.random.default_rng(3).integers(0, 2**16, (2, 9, stimuli))
            simulator = sk.Simulator(circuit, stimuli, device=self.device)
            np.testing.assert_array_equal(simulator.run({"a": a, "b": b})["product"][2:], (a * b)[:-2])

    def test_an_assertion_fails_in_its_stimulus_and_cycle(self):
        simulator = sk.Simulator(sk.Circuit((EXAMPLES / "fifo.aig").read_bytes()), 40, ["wp", "din"], self.device)
        held = simulator.run_random(5, hold={"rst_n": 0, "din": -2})
        self.assertEqual((set(held["din"].flat), simulator.failure), ({254}, None))
        push = np.zeros((5, 40), bool)
        push[:, 33] = True
        self.assertEqual(
            simulator.run({"rst_n": 1, "push": push, "pop": 0, "din": range(5)})["wp"][:, 33].tolist(), [0, 1, 2, 3, 4]
        )
        self.assertEqual((simulator.failure.stimulus, simulator.failure.cycle), (33, 8))
        self.assertNotEqual(simulator.signatures()[33], simulator.signatures()[32])

    def test_bad_inputs_are_named(self):
        simulator = sk.Simulator(sk.Circuit(EXAMPLES / "multiplier.aig"), 4, device=self.device)
        for words, inputs in [
            ("no input named 'c'", {"a": [1], "c": [1]}),
            ("the input 'b'", {"a": [1]}),
            ("'a' does not fit in 16 bits", {"a": [65536], "b": 0}),
            ("'b' needs one value, 2 values", {"a": [1, 2], "b": [1, 2, 3]}),
        ]:
            self.assertRaisesRegex(ValueError, words, simulator.run, inputs)
        self.assertRaisesRegex(ValueError, "line 1", sk.Circuit, b"module top;")
        self.assertRaises(FileNotFoundError, sk.Circuit, "missing.aig")


class OtherLibraries(unittest.TestCase):
    def library(self, name):
        if name not in LIBRARIES:
            self.skipTest(f"{name} is not in STRIDESCOPE_TEST_LIBRARIES")
        return importlib.import_module(name.split(":")[0])

    def check(self, convert, to_numpy, steps):
        rng = np.random.default_rng(4)
        for trial in range(300):
            dtype = [np.int8, np.uint8, np.int16, np.int32, np.int64][trial % 5]
            shapes = random_shapes(rng) if trial >= 5 else ([300, 600], [600, 400])
            a, b = (random_array(rng, shape, dtype, convert, steps) for shape in shapes)
            result = sk.matmul(a, b)
            self.assertIs(type(result), type(a))
            np.testing.assert_array_equal(to_numpy(result), reference(to_numpy(a), to_numpy(b)), strict=True)
        keys = rng.integers(0, 256, (50, 9), dtype=np.uint8)
        np.testing.assert_array_equal(to_numpy(sk.des_schedules(convert(keys)[:, 1:])), sk.des_schedules(keys[:, 1:]))
        self.assertRaisesRegex(TypeError, "but b is a NumPy array", sk.matmul, convert(keys), keys.T)

    def test_torch(self):
        torch = self.library("torch")
        self.check(torch.from_numpy, torch.Tensor.numpy, (1, 2))
        self.assertRaisesRegex(TypeError, "gradient", sk.matmul, torch.ones(2, requires_grad=True), torch.ones(2))

    def test_torch_on_cuda(self):
        torch = self.library("torch:cuda")
        self.check(lambda array: torch.from_numpy(array).cuda(), lambda tensor: tensor.cpu().numpy(), (1, 2))
        a = torch.zeros(512, 512, dtype=torch.int32, device="cuda")
        self.assertRaisesRegex(ValueError, "a is on cuda:0, but b is on the CPU", sk.matmul, a, a.cpu())
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**8)
            a.fill_(2)
            self.assertEqual(sk.matmul(a, a).unique().tolist(), [2048])

    def test_cupy(self):
        cupy = self.library("cupy")
        self.check(cupy.asarray, cupy.asnumpy, (1, 2, -1))
        with cupy.cuda.Stream(non_blocking=True):
            ones = cupy.ones((3000, 3000), cupy.int32)
            self.assertEqual(int(sk.matmul(ones @ ones, ones[0])[7]), 9_000_000)


@unittest.skipUnless("cupy" in LIBRARIES, "it needs a card")
class LogicOnCuda(Logic):
    device = "cuda"


if __name__ == "__main__":
    unittest.main()
