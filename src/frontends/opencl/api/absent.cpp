// The optional features that the device does not have. Their calls fail as OpenCL 3.0 says they must on such a device.
#include <fmt/core.h>

#include <tuple>

#include "frontends/opencl/api/objects.hpp"
#include "runtime/context.hpp"

namespace stridescope::opencl {
namespace {

enum class Feature { none, images, shared_virtual_memory, pipes, spir_v, graphics };

// A program that asks for the feature learns of it from the code; its user learns from the report.
void mention(Feature feature) {
  constexpr std::array kNames = {"",       "images or samplers",        "shared virtual memory", "pipes",
                                 "SPIR-V", "sharing with OpenGL or EGL"};
  if (feature == Feature::none) return;
  guarded(nullptr, [&] {
    runtime::Context::get().note(fmt::format("The program asked for {}, which the modelled OpenCL device lacks.",
                                             kNames.at(static_cast<std::size_t>(feature))));
  });
}

template <cl_int Code, Feature Wanted, class Result, class... Arguments>
Result refuse(Arguments... arguments) {
  mention(Wanted);
  const auto last = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
  if constexpr (std::is_same_v<decltype(last), cl_int* const>) {
    if (last != nullptr) *last = Code;
  }
  if constexpr (std::is_same_v<Result, cl_int>) {
    return Code;
  } else {
    return Result();
  }
}

template <cl_int Code, Feature Wanted, class Result, class... Arguments>
void set_one(Result (*&call)(Arguments...)) {
  call = refuse<Code, Wanted, Result, Arguments...>;
}

template <cl_int Code, Feature Wanted = Feature::none>
void fail_with(auto&... calls) {
  (set_one<Code, Wanted>(calls), ...);
}

void get_image_formats(cl_context context, cl_mem_flags /*flags*/, cl_mem_object_type /*type*/, cl_uint capacity,
                       cl_image_format* formats, cl_uint* count) {
  Context::from(context);
  require(formats == nullptr || capacity > 0, CL_INVALID_VALUE);
  if (count != nullptr) *count = 0;
}

}  // namespace

void add_absent_calls(cl_icd_dispatch& t) {
  t.clGetSupportedImageFormats = entry<get_image_formats>;
  fail_with<CL_INVALID_OPERATION, Feature::images>(t.clCreateImage, t.clCreateImage2D, t.clCreateImage3D,
                                                   t.clCreateImageWithProperties, t.clCreateSampler,
                                                   t.clCreateSamplerWithProperties);
  fail_with<CL_INVALID_OPERATION, Feature::shared_virtual_memory>(
      t.clSVMAlloc, t.clSVMFree, t.clEnqueueSVMFree, t.clEnqueueSVMMemcpy, t.clEnqueueSVMMemFill, t.clEnqueueSVMMap,
      t.clEnqueueSVMUnmap, t.clEnqueueSVMMigrateMem, t.clSetKernelArgSVMPointer, t.clSetKernelExecInfo);
  fail_with<CL_INVALID_OPERATION, Feature::pipes>(t.clCreatePipe);
  fail_with<CL_INVALID_OPERATION, Feature::spir_v>(t.clCreateProgramWithIL, t.clSetProgramSpecializationConstant);
  fail_with<CL_INVALID_CONTEXT, Feature::graphics>(
      t.clCreateFromGLBuffer, t.clCreateFromGLTexture, t.clCreateFromGLTexture2D, t.clCreateFromGLTexture3D,
      t.clCreateFromGLRenderbuffer, t.clEnqueueAcquireGLObjects, t.clEnqueueReleaseGLObjects,
      t.clCreateEventFromGLsyncKHR, t.clCreateFromEGLImageKHR, t.clEnqueueAcquireEGLObjectsKHR,
      t.clEnqueueReleaseEGLObjectsKHR, t.clCreateEventFromEGLSyncKHR);
  fail_with<CL_INVALID_GL_OBJECT>(t.clGetGLObjectInfo, t.clGetGLTextureInfo);
  fail_with<CL_INVALID_MEM_OBJECT>(t.clGetImageInfo, t.clGetPipeInfo, t.clEnqueueReadImage, t.clEnqueueWriteImage,
                                   t.clEnqueueCopyImage, t.clEnqueueFillImage, t.clEnqueueCopyImageToBuffer,
                                   t.clEnqueueCopyBufferToImage, t.clEnqueueMapImage);
  fail_with<CL_INVALID_SAMPLER>(t.clRetainSampler, t.clReleaseSampler, t.clGetSamplerInfo);
  fail_with<CL_INVALID_VALUE>(t.clCreateSubDevices, t.clCreateSubDevicesEXT, t.clCreateProgramWithBuiltInKernels);
  fail_with<CL_INVALID_OPERATION>(t.clSetCommandQueueProperty, t.clEnqueueNativeKernel, t.clGetKernelSubGroupInfo,
                                  t.clGetKernelSubGroupInfoKHR, t.clGetDeviceAndHostTimer, t.clGetHostTimer,
                                  t.clSetDefaultDeviceCommandQueue, t.clSetProgramReleaseCallback,
                                  t.clGetGLContextInfoKHR, t.clRetainDeviceEXT, t.clReleaseDeviceEXT);
}

}  // namespace stridescope::opencl
