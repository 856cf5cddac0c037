// Runs an export of a task named "subject". The launcher's parameter i is read from the file "i",
// and each tensor is written back there afterwards. Exit status 77 means that there is no GPU.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "subject.cu"

namespace {

std::vector<std::string> contents;
std::vector<void*> pointers;

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

template <typename Parameter>
Parameter Load(size_t position) {
  std::ifstream file(std::to_string(position), std::ios::binary);
  std::string& bytes = contents[position];
  bytes.assign(std::istreambuf_iterator<char>(file), {});
  if constexpr (std::is_pointer_v<Parameter>) {
    Check(cudaMalloc(&pointers[position], bytes.size()));
    Check(cudaMemcpy(pointers[position], bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
    return static_cast<Parameter>(pointers[position]);
  } else {
    Parameter value;
    memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    return value;
  }
}

template <typename Parameters, size_t... kPosition>
auto LoadAll(std::index_sequence<kPosition...>) {
  contents.resize(sizeof...(kPosition));
  pointers.resize(sizeof...(kPosition));
  return std::tuple{Load<std::tuple_element_t<kPosition, Parameters>>(kPosition)...};
}

template <typename... Parameters>
void Run(cudaError_t (*launch)(Parameters...)) {
  const auto arguments =
      LoadAll<std::tuple<Parameters...>>(std::make_index_sequence<sizeof...(Parameters) - 2>());
  void* workspace = nullptr;
  if (const size_t bytes = subject_workspace_bytes(); bytes > 0) {
    Check(cudaMalloc(&workspace, bytes));
    Check(cudaMemset(workspace, 0xff, bytes));
  }
  Check(cudaDeviceSynchronize());
  cudaStream_t stream;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  Check(std::apply(launch, std::tuple_cat(arguments, std::tuple{workspace, stream})));
  Check(cudaStreamSynchronize(stream));
}

}  // namespace

int main() {
  cudaDeviceProp device;
  if (cudaGetDeviceProperties(&device, 0) != cudaSuccess || device.major != 9) return 77;
  Run(subject_launch);
  for (size_t i = 0; i < pointers.size(); ++i) {
    if (pointers[i] == nullptr) continue;
    Check(cudaMemcpy(contents[i].data(), pointers[i], contents[i].size(), cudaMemcpyDeviceToHost));
    std::ofstream(std::to_string(i), std::ios::binary) << contents[i];
  }
}
