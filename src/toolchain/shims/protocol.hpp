// What the command shares with the two small libraries that it loads into other programs.
#pragma once

namespace stridescope::toolchain {

// The log is a file of entries: a FileUse, a path and a null.
inline constexpr const char* kReadLogVariable = "STRIDESCOPE_READ_LOG";
enum class FileUse : char { absent = 'a', present = 'p', listed = 'l', read = 'r', written = 'w' };

// A folder of texts that are read in place of files, each named by its file's device and inode.
inline constexpr const char* kOverlayVariable = "STRIDESCOPE_OVERLAY";
inline constexpr const char* kOverlayFormat = "%s/%u-%u-%llu";

// The script that takes nvcc's place, and the nvcc that the build named, which the script is to run.
inline constexpr const char* kNvccWrapperVariable = "STRIDESCOPE_BUILD_NVCC_WRAPPER";
inline constexpr const char* kNamedNvccVariable = "STRIDESCOPE_BUILD_NVCC";

}  // namespace stridescope::toolchain
