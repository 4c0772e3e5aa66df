// Creating, building, compiling and linking programs.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "device/gpu.hpp"
#include "frontends/opencl/api/objects.hpp"
#include "frontends/opencl/source_names.hpp"
#include "runtime/context.hpp"
#include "support/text.hpp"
#include "toolchain/opencl/options.hpp"
#include "toolchain/opencl/plugin/messages.hpp"

namespace stridescope::opencl {
namespace {

using Notify = void (*)(cl_program, void*);
using Words = std::vector<std::string>;
using Headers = std::map<std::string, std::string>;

std::shared_ptr<Program> new_program(cl_context context) {
  auto program = std::make_shared<Program>();
  program->context = Context::from(context).shared_from_this();
  return program;
}

cl_program create_with_source(cl_context context, cl_uint count, const char** strings, const std::size_t* lengths) {
  const std::shared_ptr<Program> program = new_program(context);
  require(count > 0 && strings != nullptr, CL_INVALID_VALUE);
  std::string& source = program->source.emplace();
  for (cl_uint i = 0; i < count; ++i) {
    require(strings[i] != nullptr, CL_INVALID_VALUE);
    // Programs often count the terminating null, or pass the size of a larger buffer.
    const bool has_length = lengths != nullptr && lengths[i] != 0;
    source.append(strings[i], has_length ? strnlen(strings[i], lengths[i]) : std::strlen(strings[i]));
  }
  return program->hand_out();
}

cl_program create_with_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                              const std::size_t* lengths, const unsigned char** binaries, cl_int* statuses) {
  const std::shared_ptr<Program> program = new_program(context);
  require(count > 0 && lengths != nullptr && binaries != nullptr, CL_INVALID_VALUE);
  require_devices(count, devices);
  for (cl_uint i = 0; i < count; ++i) {
    const bool given = lengths[i] > 0 && binaries[i] != nullptr;
    std::optional<Binary> binary;
    if (given) binary = decode_binary({reinterpret_cast<const char*>(binaries[i]), lengths[i]});
    const cl_int status = binary ? CL_SUCCESS : given ? CL_INVALID_BINARY : CL_INVALID_VALUE;
    if (statuses != nullptr) statuses[i] = status;
    if (status == CL_INVALID_BINARY) {
      runtime::Context::get().note("An OpenCL binary from another driver was refused: build the program from source.");
    }
    require(status == CL_SUCCESS, status);
    program->binary = std::move(*binary);
  }
  return program->hand_out();
}

// Keeps the options for CL_PROGRAM_BUILD_OPTIONS. `own` are those that only this call takes; it returns them too.
Words parse_options(Program& program, const char* text, cl_int invalid, const Words& own = {}) {
  program.options = text != nullptr ? text : "";
  try {
    Words words = toolchain::split_opencl_options(program.options);
    const auto others = std::ranges::stable_partition(
        words, [&](const std::string& word) { return std::ranges::count(own, word) != 0; });
    Words options = toolchain::parse_opencl_options({others.begin(), others.end()});
    options.insert(options.end(), words.begin(), others.begin());
    return options;
  } catch (const Error& error) {
    program.log = fmt::format("error: {}\n", error.what());
    runtime::Context::get().note(fmt::format("An OpenCL program was not built: {}.", error.what()));
    throw Failure{invalid};
  }
}

Sources sources_of(const std::string& text, const Words& options, Headers headers = {}) {
  static auto& names = *new SourceNames;
  const std::string name = names.name_of(text, options);
  toolchain::OpenclUnit unit = toolchain::make_opencl_unit(name, text, options, headers);
  headers[name] = text;
  return {{std::move(unit)}, std::move(headers)};
}

std::string_view first_error(std::string_view log) {
  const std::vector<std::string_view> lines = split_lines(log);
  const auto line = std::ranges::find_if(lines, [](auto text) { return text.find("error") != std::string_view::npos; });
  return line != lines.end() ? *line : trim(log);
}

// Runs a step that returns its log, then notifies. Returns whether the step succeeded.
bool attempt(Program& program, Notify notify, void* data, const std::function<std::string()>& step) {
  program.executable = nullptr;
  program.status = CL_BUILD_ERROR;
  try {
    program.log = step();
    program.status = CL_BUILD_SUCCESS;
  } catch (const toolchain::OpenclBuildError& error) {
    program.log = error.what();
    const std::string text = fmt::format("An OpenCL program was not built: {}", first_error(program.log));
    runtime::Context& device = runtime::Context::get();
    text.find(toolchain::kNoImages) != std::string::npos ? device.fail(text) : device.note(text);
  } catch (const Error& error) {
    program.log = error.what();
    runtime::Context::get().fail(error.what());
  }
  if (notify != nullptr) call_back([notify, data, handle = &program] { notify(handle, data); });
  return program.status == CL_BUILD_SUCCESS;
}

std::string make_executable(Program& program, Sources sources) {
  program.executable = std::make_shared<Executable>(sources);
  program.binary = {CL_PROGRAM_BINARY_TYPE_EXECUTABLE, std::move(sources)};
  return program.executable->log();
}

void check_request(cl_uint count, const cl_device_id* devices, Notify notify, const void* data) {
  require_devices(count, devices);
  require(notify != nullptr || data == nullptr, CL_INVALID_VALUE);
}

void build(cl_program handle, cl_uint count, const cl_device_id* devices, const char* text, Notify notify, void* data) {
  Program& program = Program::from(handle);
  check_request(count, devices, notify, data);
  require(!program.has_kernels() && !program.is_linked, CL_INVALID_OPERATION);
  const Words options = parse_options(program, text, CL_INVALID_BUILD_OPTIONS);
  if (program.source) program.binary = {};
  const auto step = [&] {
    return make_executable(program, program.source ? sources_of(*program.source, options) : program.binary.sources);
  };
  require(attempt(program, notify, data, step), CL_BUILD_PROGRAM_FAILURE);
}

void compile(cl_program handle, cl_uint count, const cl_device_id* devices, const char* text, cl_uint header_count,
             const cl_program* header_programs, const char** header_names, Notify notify, void* data) {
  Program& program = Program::from(handle);
  check_request(count, devices, notify, data);
  require((header_count == 0) == (header_programs == nullptr) && (header_count == 0) == (header_names == nullptr),
          CL_INVALID_VALUE);
  require(!program.has_kernels() && program.source.has_value(), CL_INVALID_OPERATION);
  Headers headers;
  for (cl_uint i = 0; i < header_count; ++i) {
    require(header_names[i] != nullptr, CL_INVALID_VALUE);
    headers.emplace(header_names[i], Program::from(header_programs[i]).source.value_or(""));
  }
  const Words options = parse_options(program, text, CL_INVALID_COMPILER_OPTIONS);
  program.binary = {};
  const auto step = [&] {
    Sources sources = sources_of(*program.source, options, headers);
    std::string log = toolchain::check_opencl_unit(sources.units.front(), runtime::Context::get().gpu().target);
    program.binary = {CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, std::move(sources)};
    return log;
  };
  require(attempt(program, notify, data, step), CL_COMPILE_PROGRAM_FAILURE);
}

Sources linked_sources(std::span<const cl_program> inputs) {
  Sources all;
  for (cl_program input : inputs) {
    const auto& [type, sources] = Program::from(input).binary;
    require(type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT || type == CL_PROGRAM_BINARY_TYPE_LIBRARY,
            CL_INVALID_OPERATION);
    all.units.insert(all.units.end(), sources.units.begin(), sources.units.end());
    all.texts.insert(sources.texts.begin(), sources.texts.end());
  }
  return all;
}

// A link that fails still gives a program, which holds the log.
cl_program link(cl_context context, cl_uint count, const cl_device_id* devices, const char* text, cl_uint input_count,
                const cl_program* inputs, Notify notify, void* data, cl_int* code) {
  cl_program result = nullptr;
  const cl_int status = guarded(nullptr, [&] {
    const std::shared_ptr<Program> program = new_program(context);
    program->is_linked = true;
    check_request(count, devices, notify, data);
    require(input_count > 0 && inputs != nullptr, CL_INVALID_VALUE);
    const Sources sources = linked_sources({inputs, input_count});
    const Words options =
        parse_options(*program, text, CL_INVALID_LINKER_OPTIONS, {"-create-library", "-enable-link-options"});
    const auto step = [&] {
      if (std::ranges::count(options, "-create-library") == 0) return make_executable(*program, sources);
      program->binary = {CL_PROGRAM_BINARY_TYPE_LIBRARY, sources};
      return std::string();
    };
    result = program->hand_out();
    require(attempt(*program, notify, data, step), CL_LINK_PROGRAM_FAILURE);
  });
  if (code != nullptr) *code = status;
  return result;
}

std::string binary_of(const Program& program) {
  return program.binary.type != CL_PROGRAM_BINARY_TYPE_NONE ? encode_binary(program.binary) : "";
}

std::vector<std::string> kernel_names(const Program& program) {
  require(program.executable != nullptr, CL_INVALID_PROGRAM_EXECUTABLE);
  std::vector<std::string> names;
  for (const toolchain::OpenclKernel& kernel : program.executable->kernels()) names.push_back(kernel.name);
  return names;
}

// The caller passes an array of pointers to its own buffers.
void give_binary(const Program& program, std::size_t size, void* value, std::size_t* size_out) {
  if (size_out != nullptr) *size_out = sizeof(char*);
  if (value == nullptr) return;
  require(size >= sizeof(char*), CL_INVALID_VALUE);
  if (char* target = *static_cast<char**>(value)) std::ranges::copy(binary_of(program), target);
}

void get_program_info(cl_program handle, cl_program_info name, std::size_t size, void* value, std::size_t* size_out) {
  const Program& program = Program::from(handle);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT: return answer.value<cl_uint>(program.references());
    case CL_PROGRAM_CONTEXT: return answer.value<cl_context>(program.context.get());
    case CL_PROGRAM_NUM_DEVICES: return answer.value<cl_uint>(1);
    case CL_PROGRAM_DEVICES: return answer.value<cl_device_id>(the_device());
    case CL_PROGRAM_SOURCE: return answer.text(program.source.value_or(""));
    case CL_PROGRAM_IL: return answer.bytes({});
    case CL_PROGRAM_BINARY_SIZES: return answer.value<std::size_t>(binary_of(program).size());
    case CL_PROGRAM_BINARIES: return give_binary(program, size, value, size_out);
    case CL_PROGRAM_NUM_KERNELS: return answer.value<std::size_t>(kernel_names(program).size());
    case CL_PROGRAM_KERNEL_NAMES: return answer.text(fmt::to_string(fmt::join(kernel_names(program), ";")));
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: return answer.value<cl_bool>(CL_FALSE);
    default: throw Failure{CL_INVALID_VALUE};
  }
}

void get_build_info(cl_program handle, cl_device_id device, cl_program_build_info name, std::size_t size, void* value,
                    std::size_t* size_out) {
  const Program& program = Program::from(handle);
  require_device(device);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_PROGRAM_BUILD_STATUS: return answer.value<cl_build_status>(program.status);
    case CL_PROGRAM_BUILD_OPTIONS: return answer.text(program.options);
    case CL_PROGRAM_BUILD_LOG: return answer.text(program.log);
    case CL_PROGRAM_BINARY_TYPE: return answer.value<cl_program_binary_type>(program.binary.type);
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: return answer.value<std::size_t>(0);
    default: throw Failure{CL_INVALID_VALUE};
  }
}

}  // namespace

void add_program_calls(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = entry<create_with_source>;
  table.clCreateProgramWithBinary = entry<create_with_binary>;
  table.clRetainProgram = entry<Program::retain>;
  table.clReleaseProgram = entry<Program::release>;
  table.clBuildProgram = entry<build>;
  table.clCompileProgram = entry<compile>;
  table.clLinkProgram = link;
  table.clGetProgramInfo = entry<get_program_info>;
  table.clGetProgramBuildInfo = entry<get_build_info>;
}

}  // namespace stridescope::opencl
