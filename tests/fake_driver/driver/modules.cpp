#include <elf.h>
#include <fmt/core.h>

#include <cstring>
#include <span>
#include <sstream>

#include "tests/fake_driver/driver/state.hpp"

namespace hotgraph::fake {
namespace {

constexpr std::size_t variable_bytes = 65536;
constexpr std::string_view elf_magic = "\177ELF";

struct Link : Object {
  std::string image;
};

/// A cubin ends with its program headers or its section headers. Anything else is taken for text.
std::string read_image(const void* image) {
  const auto* text = static_cast<const char*>(image);
  if (std::strncmp(text, elf_magic.data(), elf_magic.size()) != 0) return text;
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  return {text, std::max(header.e_phoff + header.e_phnum * header.e_phentsize,
                         header.e_shoff + header.e_shnum * header.e_shentsize)};
}

/// Reads `.param .u64 name` and `.param .align 8 .b8 name[24]`.
std::vector<runtime::ParameterSlot> read_parameters(const std::string& ptx, const std::string& kernel) {
  std::vector<runtime::ParameterSlot> slots;
  const std::size_t start = ptx.find(fmt::format(".entry {}(", kernel));
  if (start == std::string::npos) return slots;
  std::istringstream list{ptx.substr(start, ptx.find(')', start) - start)};
  std::uint32_t end = 0;
  for (std::string parameter;
       std::getline(list, parameter, ',') && parameter.find(".param") != std::string::npos;) {
    const auto number_after = [&](std::size_t at) {
      return static_cast<std::uint32_t>(std::stoul(parameter.substr(at)));
    };
    const std::size_t bracket = parameter.find('[');
    const bool is_array = bracket != std::string::npos;
    const std::uint32_t first_number =
        number_after(parameter.find_first_of("0123456789", parameter.find(".param")));
    const std::uint32_t alignment = is_array ? first_number : first_number / 8;
    slots.push_back(
        {(end + alignment - 1) / alignment * alignment, is_array ? number_after(bracket + 1) : alignment});
    end = slots.back().offset + slots.back().size;
  }
  return slots;
}

Function& find_function(CUfunction handle) {
  auto& function = find<Function>(handle);
  find<Module>(function.module);
  return function;
}

Module& module_with(CUmodule handle, const char* symbol) {
  auto& module = find<Module>(handle);
  require(module.image.find(symbol) != std::string::npos, CUDA_ERROR_NOT_FOUND);
  return module;
}

/// Does the work of the backend's own kernels.
Operation memory_kernel_operation(const Function& function, void** arguments) {
  const auto argument = [&](int index) {
    std::uint64_t value{};
    std::memcpy(&value, arguments[index], sizeof value);
    return value;
  };
  Operation work = function.name == "hotgraph_copy"
                       ? copy_operation(argument(0), argument(3), argument(2))
                       : fill_operation(argument(0), argument(2), static_cast<std::uint32_t>(argument(3)));
  work.description = "kernel " + work.description;
  work.fixed = "kernel";
  work.uses.push_back(function.module);
  return work;
}

}  // namespace

Operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& params) {
  const Function& function = find_function(params.func);
  const Dim3 grid{params.gridDimX, params.gridDimY, params.gridDimZ};
  const Dim3 block{params.blockDimX, params.blockDimY, params.blockDimZ};
  require(grid.volume() > 0 && block.volume() > 0 && block.volume() <= 1024);
  require(params.sharedMemBytes <= static_cast<unsigned>(function.most_shared_bytes));
  if (function.name == "hotgraph_fill" || function.name == "hotgraph_copy")
    return memory_kernel_operation(function, params.kernelParams);
  const auto copy = std::make_shared<KernelCopy>();
  Operation kernel{.description = fmt::format("kernel {}<<<{}, {}, {}>>>", function.name, grid.volume(),
                                              block.volume(), params.sharedMemBytes),
                   .fixed = "kernel",
                   .uses = {function.module},
                   .kernel = copy};
  for (std::size_t at = 0; at < function.parameters.size(); ++at) {
    const std::span argument{static_cast<const unsigned char*>(params.kernelParams[at]),
                             function.parameters[at].size};
    copy->pointers.push_back(copy->values.emplace_back(argument.begin(), argument.end()).data());
    CUdeviceptr address{};
    if (argument.size() == sizeof address) std::memcpy(&address, argument.data(), sizeof address);
    kernel.description += ' ';
    if (Memory* memory = memory_at(address)) {
      kernel.uses.push_back(memory);
      kernel.description +=
          fmt::format("[{}+{}]", memory->bytes, address - cuda::device_pointer(memory->data.get()));
    } else {
      for (const unsigned char byte : argument) kernel.description += fmt::format("{:02x}", byte);
    }
  }
  copy->params = params;
  copy->params.kernelParams = copy->pointers.data();
  return kernel;
}

CUresult api::cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned, CUjit_option*, void**) {
  std::string bytes = read_image(image);
  require(bytes.starts_with(elf_magic) || bytes.find(".version") != std::string::npos,
          CUDA_ERROR_INVALID_IMAGE);
  auto& module = create<Module>("module");
  module.image = std::move(bytes);
  return hand_out(handle, module);
}

CUresult api::cuModuleUnload(CUmodule handle) {
  auto& module = find<Module>(handle);
  for (const auto& [name, variable] : module.variables) release(*variable);
  return destroy(module);
}

CUresult api::cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  Module& owner = module_with(module, name);
  auto& function = create<Function>("function");
  function.counts_as_leak = false;
  function.module = &owner;
  function.name = name;
  function.parameters = read_parameters(owner.image, name);
  return hand_out(handle, function);
}

CUresult api::cuModuleGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUmodule module, const char* name) {
  auto& variables = module_with(module, name).variables;
  if (!variables.contains(name))
    variables.emplace(name, &allocate("variable", MemoryKind::device, variable_bytes));
  variables.at(name)->counts_as_leak = false;  // It goes with its module.
  *address = cuda::device_pointer(variables.at(name)->data.get());
  *bytes = variable_bytes;
  return CUDA_SUCCESS;
}

CUresult api::cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* link) {
  return hand_out(link, create<Link>("link"));
}

CUresult api::cuLinkAddData(CUlinkState link, CUjitInputType, void* data, std::size_t, const char*, unsigned,
                            CUjit_option*, void**) {
  find<Link>(link).image += read_image(data);
  return CUDA_SUCCESS;
}

CUresult api::cuLinkComplete(CUlinkState link, void** image, std::size_t* bytes) {
  *image = find<Link>(link).image.data();
  *bytes = find<Link>(link).image.size();
  return CUDA_SUCCESS;
}

CUresult api::cuLinkDestroy(CUlinkState link) { return destroy(find<Link>(link)); }

CUresult api::cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  const Function& function = find_function(handle);
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? 1024
           : attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? function.most_shared_bytes
                                                                          : 0;
  return CUDA_SUCCESS;
}

CUresult api::cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  Function& function = find_function(handle);
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) function.most_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult api::cuFuncGetName(const char** name, CUfunction function) {
  *name = find<Function>(function).name.c_str();
  return CUDA_SUCCESS;
}

CUresult api::cuKernelGetFunction(CUfunction*, CUkernel) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult api::cuFuncGetParamInfo(CUfunction handle, std::size_t index, std::size_t* offset,
                                 std::size_t* size) {
  const auto& parameters = find_function(handle).parameters;
  require(index < parameters.size());
  *offset = parameters[index].offset;
  *size = parameters[index].size;
  return CUDA_SUCCESS;
}

CUresult api::cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads,
                                                          std::size_t) {
  find_function(handle);
  *blocks = 2048 / threads;
  return CUDA_SUCCESS;
}

CUresult api::cuOccupancyMaxPotentialClusterSize(int* blocks, CUfunction handle, const CUlaunchConfig*) {
  find_function(handle);
  *blocks = 16;
  return CUDA_SUCCESS;
}

CUresult api::cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction function, void** arguments, void**) {
  Operation kernel =
      kernel_operation({function, launch->gridDimX, launch->gridDimY, launch->gridDimZ, launch->blockDimX,
                        launch->blockDimY, launch->blockDimZ, launch->sharedMemBytes, arguments});
  for (const CUlaunchAttribute& attribute : std::span{launch->attrs, launch->numAttrs}) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) kernel.cluster = attribute.value.clusterDim.x;
  }
  CUgraph capture = find_stream(launch->hStream).capture;
  return capture != nullptr ? append_node(capture, kernel) : submit(launch->hStream, {kernel});
}

}  // namespace hotgraph::fake
