"""PyCUDA compiles a temporary file into a cubin, which has the lines but not their text."""

from collections.abc import Callable
from typing import Any

from . import model


def describe_modules(compiler: Any) -> None:
    @model.wrap(compiler, "compile_plain")
    def compile_plain(original: Callable[..., bytes], source: str, *args: Any, **kwargs: Any) -> bytes:
        image = original(source, *args, **kwargs)
        model.describe_source(image, "kernel.cu", source)
        return image
