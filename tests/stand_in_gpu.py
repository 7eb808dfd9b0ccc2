"""A second device that computes on the CPU, and refuses what CUDA refuses.

It is torch's spare backend, with tensors that wrap CPU ones. Mixed devices, a CPU generator and
`.numpy()` raise. It counts the bytes that it holds, and runs out at `MEMORY.limit`.
Registering it cannot be undone, so it gets a process of its own.
"""

import math
import weakref

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
_COPIES = aten.copy_.default, aten._to_copy.default
_TAKE_CPU_INDICES = (
    aten.index.Tensor,
    aten.index_put.default,
    aten.index_put_.default,
    aten._index_put_impl_.default,
)


class _Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


backend_registration._setup_privateuseone_for_python_backend("standin", _Backend())
DEVICE = torch.device("standin", 0)


class _Memory:
    def __init__(self):
        self.held, self.peak, self.limit = 0, 0, math.inf
        self._known = set()

    def count(self, tensor):
        storage = tensor.untyped_storage()
        if (key := id(storage)) not in self._known:
            if self.held + storage.nbytes() > self.limit:
                raise torch.OutOfMemoryError("The stand-in is out of memory.")
            self._known.add(key)
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._release, key, storage.nbytes())

    def _release(self, key, size):
        self._known.discard(key)
        self.held -= size


MEMORY = _Memory()


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        MEMORY.count(values)
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        self.held = values
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _computed(operation, args, kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.held!r})"

    def __getitem__(self, key):  # torch would make a list into a tensor below Python's reach
        keys = key if isinstance(key, tuple) else (key,)
        return super().__getitem__(
            tuple(torch.tensor(k) if isinstance(k, list) else k for k in keys)
        )

    def tolist(self):
        return self.held.tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("A tensor on the device has no NumPy array. Copy it to the CPU first.")
        return self.held.numpy(force=True)

    def new_tensor(self, values, dtype=None):
        return torch.tensor(values, dtype=dtype or self.dtype, device=DEVICE)


class Dispatch(TorchDispatchMode):
    """Catches the operations that make a tensor on the device out of none."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _computed(operation, args, kwargs or {})


def _computed(operation, args, kwargs):
    given = tree_leaves((args, kwargs))
    there, target = [each for each in given if isinstance(each, OnDevice)], kwargs.get("device")
    stays = bool(there) if target is None else torch.device(target).type == DEVICE.type
    if not (there or stays):
        return operation(*args, **kwargs)
    if operation.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
        with Dispatch():
            return operation.decompose(*args, **kwargs)
    if there and operation not in _COPIES:
        for each in (args[0], *args[2:3]) if operation in _TAKE_CPU_INDICES else given:
            if isinstance(each, torch.Tensor) and each.dim() and not isinstance(each, OnDevice):
                raise RuntimeError(f"{operation} got tensors on two devices.")
    if any(isinstance(each, torch.Generator) for each in given):
        raise RuntimeError(f"{operation} got a generator of the CPU.")
    plain, named = tree_map(lambda each: getattr(each, "held", each), (args, kwargs))
    # A lazy conjugate is a flag, which the wrapper would lose.
    operation = aten._conj_physical.default if operation is aten._conj.default else operation
    made = operation(*plain, **named | ({} if target is None else {"device": "cpu"}))
    if operation is aten.copy_.default or not stays:
        return args[0] if operation is aten.copy_.default else made

    def wrapped(values):
        if not isinstance(values, torch.Tensor):
            return values
        same = next((each for each in there if each.held is values), None)
        if same is None or not operation._schema.is_mutable:
            return OnDevice(values.clone() if same is None and operation in _COPIES else values)
        if (same.shape, same.stride()) != (values.shape, values.stride()):
            return_and_correct_aliasing(operation, args, kwargs, OnDevice(values))
        return same

    return tree_map(wrapped, made)


def install(patch):
    """Mend, with a `pytest.MonkeyPatch`, the ways past the dispatcher, and become the default."""
    for name in ("tensor", "as_tensor"):

        def create(*values, device=None, plain=getattr(torch, name), **more):  # noqa: B008
            return plain(*values, **more).to(device)

        patch.setattr(torch, name, create)
    patch.setattr(torch, "inference_mode", lambda mode=True: torch.set_grad_enabled(not mode))
    patch.setattr("relaywall.core.devices.default_gpu", lambda: DEVICE)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
