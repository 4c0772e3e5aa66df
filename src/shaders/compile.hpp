// Compiles a shader for an AMD card with Mesa's Vulkan driver, which needs no card.
#pragma once

#include <filesystem>
#include <optional>

#include "device/gpu.hpp"
#include "shaders/job.hpp"

namespace stridescope::shaders {

// By the file's name: a.frag, a.frag.glsl, a.ps.hlsl, a_ps.hlsl, a.spv. Nothing if that is no shader's.
std::optional<Job> job_for(const std::filesystem::path& file);
// Whether the name is that of a geometry, tessellation, mesh or ray-tracing shader, which cannot be compiled.
bool is_other_stage(const std::filesystem::path& file);

std::string_view name_of(Stage stage);
Stage parse_stage(std::string_view word);

std::filesystem::path compiler_program();
// Empty if the driver is not installed.
std::filesystem::path driver_manifest();

// Throws Error if the card, or this installation, cannot compile shaders.
void require_compiler(const device::Gpu& gpu);
// Cached. Throws Error with the compiler's or the validator's message, or if the driver crashes.
CompiledShader compile(const Job& job, const device::Gpu& gpu);

}  // namespace stridescope::shaders
