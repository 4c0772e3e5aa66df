#!/bin/sh
# Stands in for the compiler of this name under `stridescope build`.
exec "${0%/*}/../../../../bin/stridescope" --as-compiler "$0" "$@"
