"""Decoding part of a JPEG, with the libjpeg-turbo that Pillow has loaded.

No Python package exposes its cropping. The library leaves a faulty file by `longjmp`, which Python
cannot catch, so one native function makes all the calls. LLVM, which Numba brings, compiles that.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PIL import _imaging, features

from framework.augment.lazy_image import Region

_MARGIN = 4  # pixels; colour is interpolated from neighbours, which the region's edge lacks
_LARGEST_SHARE = 0.95  # of an image; for more, the whole is as fast
_SMALLEST_SIDE = 32  # the library interpolates a very narrow image in another way
_STRUCTS = {"6.2": (62, 632), "8.0": (80, 656)}  # each interface's number, and its decoder's size
_CALLED = (
    *("jpeg_std_error", "jpeg_CreateDecompress", "jpeg_mem_src", "jpeg_read_header"),
    *("jpeg_start_decompress", "jpeg_crop_scanline", "jpeg_skip_scanlines"),
    *("jpeg_read_scanlines", "jpeg_destroy_decompress"),
)
# `%errors` is the library's error manager, and has our jump buffer 512 bytes on.
_CODE = """
declare i8* @jpeg_std_error(i8*)
declare void @jpeg_CreateDecompress(i8*, i32, i64)
declare void @jpeg_mem_src(i8*, i8*, i64)
declare i32 @jpeg_read_header(i8*, i32)
declare i32 @jpeg_start_decompress(i8*)
declare void @jpeg_crop_scanline(i8*, i32*, i32*)
declare i32 @jpeg_skip_scanlines(i8*, i32)
declare i32 @jpeg_read_scanlines(i8*, i8**, i32)
declare void @jpeg_destroy_decompress(i8*)
declare i32 @_setjmp(i8*) returns_twice
declare void @_longjmp(i8*, i32) noreturn

%Errors = type { void (i8*)*, void (i8*, i32)*, [62 x i64], [128 x i64] }
%Decoder = type { %Errors*, i8*, i8*, i8*, i32, i32, i8*, i32, i32, i32, [256 x i32] }

define void @fail(i8* %raw) {
  %place = bitcast i8* %raw to %Errors**
  %errors = load %Errors*, %Errors** %place
  %jump = getelementptr %Errors, %Errors* %errors, i32 0, i32 3
  %buffer = bitcast [128 x i64]* %jump to i8*
  call void @_longjmp(i8* %buffer, i32 1)
  unreachable
}

define void @fail_on_warning(i8* %raw, i32 %level) {
  %warns = icmp slt i32 %level, 0
  br i1 %warns, label %warning, label %trace
warning:
  call void @fail(i8* %raw)
  unreachable
trace:
  ret void
}

define i32 @decode(
  i32 %version, i64 %struct, i8* %data, i64 %bytes, i8* %out, i32 %height, i32 %width,
  i32 %channels, i32 %top, i32 %left, i32 %bottom, i32 %right
) noinline optnone {
  %errors = alloca %Errors, align 16
  %decoder = alloca %Decoder, align 16
  %x = alloca i32
  %length = alloca i32
  %line = alloca i8*
  %raw = bitcast %Decoder* %decoder to i8*
  %manager = bitcast %Errors* %errors to i8*
  call i8* @jpeg_std_error(i8* %manager)
  %on_error = getelementptr %Errors, %Errors* %errors, i32 0, i32 0
  store void (i8*)* @fail, void (i8*)** %on_error
  %on_message = getelementptr %Errors, %Errors* %errors, i32 0, i32 1
  store void (i8*, i32)* @fail_on_warning, void (i8*, i32)** %on_message
  %own = getelementptr %Decoder, %Decoder* %decoder, i32 0, i32 0
  store %Errors* %errors, %Errors** %own
  %jump = getelementptr %Errors, %Errors* %errors, i32 0, i32 3
  %buffer = bitcast [128 x i64]* %jump to i8*
  %jumped = call i32 @_setjmp(i8* %buffer) returns_twice
  %failed = icmp ne i32 %jumped, 0
  br i1 %failed, label %end, label %header

header:
  call void @jpeg_CreateDecompress(i8* %raw, i32 %version, i64 %struct)
  call void @jpeg_mem_src(i8* %raw, i8* %data, i64 %bytes)
  call i32 @jpeg_read_header(i8* %raw, i32 1)
  %at_width = getelementptr %Decoder, %Decoder* %decoder, i32 0, i32 7
  %at_height = getelementptr %Decoder, %Decoder* %decoder, i32 0, i32 8
  %at_channels = getelementptr %Decoder, %Decoder* %decoder, i32 0, i32 9
  %its_width = load i32, i32* %at_width
  %its_height = load i32, i32* %at_height
  %its_channels = load i32, i32* %at_channels
  %same_width = icmp eq i32 %its_width, %width
  %same_height = icmp eq i32 %its_height, %height
  %same_channels = icmp eq i32 %its_channels, %channels
  %same_size = and i1 %same_width, %same_height
  %fits_out = and i1 %same_size, %same_channels
  br i1 %fits_out, label %crop, label %end

crop:
  call i32 @jpeg_start_decompress(i8* %raw)
  %wanted = sub i32 %right, %left
  store i32 %left, i32* %x
  store i32 %wanted, i32* %length
  call void @jpeg_crop_scanline(i8* %raw, i32* %x, i32* %length)  ; moves x left, to a block's start
  %first = load i32, i32* %x
  call i32 @jpeg_skip_scanlines(i8* %raw, i32 %top)
  br label %row

row:
  %y = phi i32 [%top, %crop], [%next, %row]
  %above = mul i32 %y, %width
  %pixel = add i32 %above, %first
  %offset = mul i32 %pixel, %channels
  %start = getelementptr i8, i8* %out, i32 %offset
  store i8* %start, i8** %line
  %read = call i32 @jpeg_read_scanlines(i8* %raw, i8** %line, i32 1)
  %next = add i32 %y, %read
  %lacks_rows = icmp ult i32 %next, %bottom
  %advanced = icmp ne i32 %read, 0
  %goes_on = and i1 %lacks_rows, %advanced
  br i1 %goes_on, label %row, label %end

end:
  %done = phi i32 [0, %0], [0, %header], [%read, %row]
  call void @jpeg_destroy_decompress(i8* %raw)
  ret i32 %done
}
"""


def decode_region(data: bytes, shape: tuple[int, int, int], region: Region) -> np.ndarray | None:
    """Return an image of `shape` that has the right pixels in `region`, and anything elsewhere.

    None says to decode the whole: that is as fast, or the file has a flaw, or the library no crop.
    """
    height, width, _ = shape
    top, left = max(0, region.top - _MARGIN), max(0, region.left - _MARGIN)
    bottom, right = min(height, region.bottom + _MARGIN), min(width, region.right + _MARGIN)
    most = _LARGEST_SHARE * height * width
    worthwhile = right - left >= _SMALLEST_SIDE and 0 < (bottom - top) * (right - left) <= most
    if not (worthwhile and 3 * height * width < 2**31 and (decode := _decoder())):
        return None
    pixels = np.empty(shape, np.uint8)
    done = decode(data, len(data), pixels.ctypes.data, *shape, top, left, bottom, right)
    return pixels if done else None


@cache
def _decoder() -> Callable[..., int] | None:
    library = ctypes.CDLL(_imaging.__file__)  # whose dependencies are searched too
    struct = _STRUCTS.get(str(features.version_codec("jpg")))
    is_turbo = features.check_feature("libjpeg_turbo") and hasattr(library, "jpeg_crop_scanline")
    if not (struct and is_turbo and ctypes.sizeof(ctypes.c_long) == 8):
        return None
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name in _CALLED:
        llvm.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_CODE), machine)
    engine.finalize_object()
    small, wide = ctypes.c_int32, ctypes.c_int64
    arguments: list[Any] = [small, wide, ctypes.c_char_p, wide, ctypes.c_void_p, *[small] * 7]
    function = ctypes.CFUNCTYPE(small, *arguments)(engine.get_function_address("decode"))
    vars(function)["engine"] = engine  # owns the code
    return lambda *given: int(function(*struct, *given))
