"""Tensors that claim to lie on `cuda` or `mps`, and refuse what those refuse. The CPU computes.

torch's own fake tensors hold no values and cannot go backward without a driver. These can, so the
self-check and training run for real. They show wrong devices, refused calls, misused graphs and
the memory in use. They cannot show a fault in a real kernel, or speed.
"""

import inspect
import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from unittest import mock

import torch
import torchgen
import yaml
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
MIXING = {"copy_", "__getitem__", "__set__", "_has_compatible_shallow_copy_type"}
READING = {"item", "tolist", "__bool__", "__float__", "__int__"}


def tensors(*trees):
    return [x for x in tree_leaves(trees) if isinstance(x, Tensor)]


@cache
def lacking_on_mps():
    """The operators for which this version of torch has no kernel on Apple GPUs."""
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = {e["func"].split("(")[0]: e for e in yaml.load(table.read_bytes(), yaml.CSafeLoader)}

    def backends(entry):
        delegate = entries.get(entry.get("structured_delegate"))
        own = " ".join([*entry.get("dispatch", ()), "CUDA" * ("ufunc_inner_loop" in entry)])
        return own + (backends(delegate) if delegate else "")

    # What the CPU alone has is its own way of doing a composite operator.
    found = {name: backends(entry) for name, entry in entries.items()}
    return {n for n, b in found.items() if "CUDA" in b and "MPS" not in b and "Composite" not in b}


class FakeGpu(TorchFunctionMode):
    def __init__(self, name, memory=2**40):
        super().__init__()
        self.device, self.memory = torch.device(name, 0), memory
        self.used = self.peak = self.replays = 0
        self.fault = None
        """Called with each operator and its outputs on the GPU, to raise or to spoil them."""
        self.working, self.recording = False, None
        self._held = set()

    def holds(self, tensor):
        with torch._C.DisableTorchFunction():
            return id(tensor.untyped_storage()) in self._held

    def take(self, tensor):
        storage = tensor.untyped_storage()
        if id(storage) not in self._held:
            if self.used + storage.nbytes() > self.memory:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate more.")
            self._held.add(id(storage))
            self.used += storage.nbytes()
            self.peak = max(self.peak, self.used)
            weakref.finalize(storage, self._free, id(storage), storage.nbytes())

    def _free(self, key, size):
        self._held.remove(key)
        self.used -= size

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name in ("_parse_to", "__deepcopy__"):
            return func(*args, **kwargs)
        given = tensors(args, kwargs)
        there = any(map(self.holds, given))
        if there and name == "__get__" and func.__self__.__name__ in ("device", "is_cuda"):
            return self.device if func.__self__.__name__ == "device" else self.device.type == "cuda"
        if there and name in ("numpy", "__array__", "pin_memory"):
            raise TypeError(f"{name} needs a tensor in main memory")
        if name == "pin_memory":
            return args[0].clone()
        if there and name not in MIXING and any(x.ndim and not self.holds(x) for x in given):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        goal = there
        if name in ("to", "cpu"):
            device, dtype, _, layout = torch._C._nn._parse_to(*args[1:], **kwargs)
            goal = name == "to" and (device.type != "cpu" if device else there)
            func, args = Tensor.to, args[:1]
            kwargs = {"dtype": dtype, "copy": goal != there, "memory_format": layout}
        elif kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            goal, kwargs["device"] = torch.device(kwargs["device"]).type != "cpu", CPU
        moves = given and goal != there
        if self.recording is not None and (moves or (there and name in READING)):
            raise RuntimeError(f"{name}: operation not permitted when stream is capturing")
        self.working = goal
        try:
            return func(*args, **kwargs)
        finally:
            self.working = False

    @contextmanager
    def plugged_in(self):
        """Makes this the computer's GPU, for the calling thread."""
        kind, grouped = (
            self.device.type,
            torch.nn.utils.clip_grad._group_tensors_by_device_and_dtype,
        )

        def group(lists, *more, **options):
            there = self.holds(lists[0][0])
            groups = grouped(lists, *more, **options)
            return {(self.device if there else CPU, key[1]): x for key, x in groups.items()}

        stand_ins = {
            "napari_c2fnet.inference.devices._gpus": lambda: [kind],
            "torch.nn.utils.clip_grad._group_tensors_by_device_and_dtype": group,
            "torch.mps.recommended_max_memory": lambda: self.memory,
            "torch.cuda.mem_get_info": lambda *_: (self.memory - self.used, self.memory),
            "torch.cuda.is_bf16_supported": lambda **_: False,
            "torch.cuda.get_device_name": lambda *_: "Fake card",
            "torch.cuda.graph_pool_handle": object,
            "torch.cuda.synchronize": lambda *_: None,
            "torch.cuda.device": nullcontext,
            "torch.cuda.stream": nullcontext,
            "torch.cuda.Stream": lambda: mock.Mock(["wait_stream"]),
            "torch.cuda.current_stream": lambda: mock.Mock(["wait_stream"]),
            "torch.cuda.CUDAGraph": lambda: Graph(self),
            "torch.cuda.graph": self._capture,
        }
        self._graph_signature = inspect.signature(torch.cuda.graph)
        with ExitStack() as stack:
            for name, stand_in in stand_ins.items():
                stack.enter_context(mock.patch(name, stand_in))
            with Kernels(self), self:
                yield self

    @contextmanager
    def _capture(self, graph, *arguments, **options):
        self._graph_signature.bind(graph, *arguments, **options)
        self.recording = graph.calls
        try:
            yield
        finally:
            self.recording = None
        for *_, made in graph.calls:  # A real recording runs nothing.
            for x in tensors(made):
                x.zero_()


class Graph:
    """It runs the same kernels on the same memory, and no Python of the network's."""

    def __init__(self, gpu):
        self.gpu, self.calls = gpu, []

    def replay(self):
        self.gpu.replays += 1
        with torch._C.DisableTorchFunction():
            for operator, args, kwargs, made in self.calls:
                for slot, x in zip(made, tensors(operator(*args, **kwargs)), strict=True):
                    if slot is not None:
                        slot.copy_(x)


class Kernels(TorchDispatchMode):
    """Sees each operator, those of the backward pass too."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        gpu, kwargs = self.gpu, kwargs or {}
        with torch._C.DisableTorchFunction():
            result = operator(*args, **kwargs)
            if not gpu.working:
                return result
            inputs, outputs = tensors(args, kwargs), tensors(result)
            if gpu.device.type == "mps":
                refuse_as_mps(operator.name().removeprefix("aten::"), inputs, outputs)
            for x in outputs:
                gpu.take(x)
            if gpu.fault:
                gpu.fault(operator, outputs)
            if gpu.recording is not None:
                read = [x.untyped_storage() for x in inputs]
                made = [None if any(x.untyped_storage() is s for s in read) else x for x in outputs]
                gpu.recording.append((operator, args, kwargs, made))
            return result


def refuse_as_mps(name, inputs, outputs):
    if name in lacking_on_mps():
        raise NotImplementedError(f"aten::{name} is not implemented for the MPS device")
    if any(x.dtype == torch.float64 for x in outputs):
        raise TypeError("the MPS framework doesn't support float64")
    if name == "native_batch_norm_backward" and not inputs[1].is_contiguous():
        raise RuntimeError("batch norm's backward pass is broken for channels last")
