// Lets test_against_pytorch.py call the interpreter.
//
//   interpret_task           lists every function of `compute`
//   interpret_task FOLDER    runs FOLDER/task.yaml on FOLDER/NAME.in, as each input lies in memory
//
// It writes each output to FOLDER/NAME.out as f64 or i64, and prints its name and type, and then
// the compulsory bytes read. The task first goes through its proto, as it would to a worker.

#include <fmt/format.h>

#include <fstream>
#include <iterator>

#include "task/call.h"
#include "task/files/task_file.h"
#include "task/interpreter.h"
#include "task/roofline.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

absl::Status InterpretFolder(const std::filesystem::path& folder) {
  LR_ASSIGN_OR_RETURN(const Task loaded, LoadTask(folder / "task.yaml"));
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(ToProto(loaded)));
  if (ToProto(task).SerializeAsString() != ToProto(loaded).SerializeAsString()) {
    return absl::InternalError("the task changed on its way through the proto");
  }
  std::vector<HostTensor> inputs;
  for (const TaskInput& input : task.inputs) {
    std::ifstream file(folder / (input.name + ".in"), std::ios::binary);
    inputs.push_back(Decode(input.type, {std::istreambuf_iterator<char>(file), {}}));
  }
  std::vector<HostTensor> outputs = Interpret(task, inputs);
  for (size_t k = 0; k < outputs.size(); ++k) {
    TensorType& type = outputs[k].type;
    fmt::print("{} {}\n", task.outputs[k].name, type.ToString());
    type.dtype = IsFloat(type.dtype) ? DType::kF64 : DType::kI64;
    std::ofstream(folder / (task.outputs[k].name + ".out"), std::ios::binary) << Encode(outputs[k]);
  }
  fmt::print("{}\n", CompulsoryCost(task).read_bytes);
  return absl::OkStatus();
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  if (argc < 2) {
    fmt::print("{}\n", fmt::join(landrace::front::FunctionNames(), "\n"));
    return 0;
  }
  const absl::Status status = landrace::InterpretFolder(argv[1]);
  if (!status.ok()) fmt::print(stderr, "{}\n", status.ToString());
  return status.ok() ? 0 : 1;
}
