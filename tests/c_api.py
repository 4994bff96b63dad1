"""A SavedModel through TensorFlow's C API, with the loader that TF Serving uses and no Python of Keras's."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

_STRING_BYTES = 24


class Port(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


class Session:
    def __init__(self, path):
        libraries = list(Path(tf.__file__).parent.glob("libtensorflow_cc*")) or pytest.skip(
            "no C library"
        )
        self._library = ctypes.CDLL(str(libraries[0]))
        self._graph, self._status = self._call("TF_NewGraph"), self._call("TF_NewStatus")
        options, tags = self._call("TF_NewSessionOptions"), (c_char_p * 1)(b"serve")
        self._session = self._checked(
            "TF_LoadSessionFromSavedModel", options, None, bytes(path), tags, 1, self._graph, None
        )
        self._signatures = (
            saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
            .meta_graphs[0]
            .signature_def
        )

    def run(self, signature, **inputs):
        definition = self._signatures[signature]
        names = list(definition.outputs)
        fed = (c_void_p * len(inputs))(*(self._tensor(value) for value in inputs.values()))
        results = (c_void_p * len(names))()
        feeds, fetches = (
            self._ports(definition.inputs, inputs),
            self._ports(definition.outputs, names),
        )
        self._checked(
            "TF_SessionRun",
            self._session,
            None,
            feeds,
            fed,
            len(fed),
            fetches,
            results,
            len(names),
            None,
            0,
            None,
        )
        return {
            name: self._array(c_void_p(result)) for name, result in zip(names, results, strict=True)
        }

    def _call(self, name, *arguments, returns=c_void_p):
        function = getattr(self._library, name)
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def _checked(self, name, *arguments):
        result = self._call(name, *arguments, self._status)
        if self._call("TF_GetCode", self._status, returns=c_int):
            raise RuntimeError(self._call("TF_Message", self._status, returns=c_char_p).decode())
        return result

    def _ports(self, described, names):
        parts = [described[name].name.split(":") for name in names]
        ports = [
            Port(self._call("TF_GraphOperationByName", self._graph, name.encode()), int(index))
            for name, index in parts
        ]
        return (Port * len(ports))(*ports)

    def _tensor(self, value):
        strings = isinstance(value[0], bytes)
        shape, size = (
            ((len(value),), _STRING_BYTES * len(value)) if strings else (value.shape, value.nbytes)
        )
        kind = (tf.string if strings else tf.as_dtype(value.dtype)).as_datatype_enum
        tensor = self._call(
            "TF_AllocateTensor", kind, (c_int64 * len(shape))(*shape), len(shape), c_size_t(size)
        )
        data = self._call("TF_TensorData", tensor)
        if not strings:
            ctypes.memmove(data, value.tobytes(), size)
        for index, text in enumerate(value if strings else ()):
            place = c_void_p(data.value + _STRING_BYTES * index)
            self._call("TF_StringInit", place)
            self._call("TF_StringCopy", place, text, c_size_t(len(text)))
        return tensor

    def _array(self, tensor):
        rank = self._call("TF_NumDims", tensor, returns=c_int)
        shape = [self._call("TF_Dim", tensor, axis, returns=c_int64) for axis in range(rank)]
        return np.ctypeslib.as_array(
            self._call("TF_TensorData", tensor, returns=POINTER(ctypes.c_float)), shape
        ).copy()
