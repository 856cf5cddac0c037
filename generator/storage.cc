#include "generator/storage.h"

#include <algorithm>
#include <utility>

#include "generator/graph_queries.h"

namespace landrace {
namespace {

class StorageAssigner {
 public:
  StorageAssigner(const Task& task, const RunTimeScale& scale, std::vector<Stage>& stages)
      : task_(task), stages_(stages), labels_(NodeLabels(task.graph)), storage_{.scale = scale} {}

  Storage Run() {
    DeclareTaskTensors();
    for (size_t i = 0; i < stages_.size(); ++i) {
      for (NodeId node : stages_[i].LoadedNodes()) last_reader_[node] = i;
    }
    for (size_t i = 0; i < stages_.size(); ++i) {
      std::vector<StageStore> stores;
      for (const StageStore& store : stages_[i].stores) Place(i, store, stores);
      stages_[i].stores = std::move(stores);
    }
    stages_.insert(stages_.end(), copies_.begin(), copies_.end());
    return std::move(storage_);
  }

 private:
  void DeclareTaskTensors() {
    for (const auto& dim : task_.dims) storage_.reserved_names.push_back(dim.first);
    for (const TaskInput& input : task_.inputs) {
      storage_.tensors.push_back(
          {input.name, input.type, input.value ? Tensor::Role::kScalar : Tensor::Role::kInput});
    }
    for (NodeId id = 0; id < std::ssize(task_.graph); ++id) {
      const auto* input = task_.graph[id].as<Input>();
      if (input == nullptr) continue;
      storage_.homes[id] = input->position;
      storage_.tensors[input->position].growth = storage_.scale.GrowthOf(id);
    }
    for (const TaskOutput& output : task_.outputs) {
      output_tensors_.push_back(output.updates.value_or(static_cast<int>(storage_.tensors.size())));
      if (output.updates) {
        storage_.tensors[*output.updates].role = Tensor::Role::kUpdated;
      } else {
        storage_.tensors.push_back({output.name, output.type, Tensor::Role::kOutput, false,
                                    storage_.scale.GrowthOf(output.node)});
      }
    }
  }

  // True if each old element is read only by the thread that replaces it.
  bool CanOverwrite(size_t stage_number, const StageStore& store, int tensor) const {
    for (size_t i = stage_number; i < stages_.size(); ++i) {
      const Program& program = stages_[i].program;
      for (ValueId id : program.Reachable(stages_[i].roots())) {
        const Value& value = program[id];
        if (value.kind != Value::Kind::kLoad) continue;
        const auto* input = task_.graph[value.node].as<Input>();
        if (!input || input->position != tensor) continue;
        if (i > stage_number || store.per_row || value.index != store.address) return false;
      }
    }
    return true;
  }

  // Scratch that is free from `first` on, and is then held until after `last`.
  int TakeScratch(NodeId node, size_t first, size_t last) {
    const TensorType& type = task_.graph[node].type;
    const int64_t growth = storage_.scale.GrowthOf(node);
    for (auto& [tensor, held_until] : scratch_) {
      const TensorType& held = storage_.tensors[tensor].type;
      if (held_until < first && held.dtype == type.dtype && held.elements() == type.elements() &&
          storage_.tensors[tensor].growth == growth) {
        held_until = last;
        return tensor;
      }
    }
    const int tensor = storage_.AddScratch(labels_[node], type);
    storage_.tensors[tensor].growth = growth;
    scratch_[tensor] = last;
    return tensor;
  }

  void Place(size_t stage_number, StageStore store, std::vector<StageStore>& stores) {
    const NodeId node = store.node;
    const TensorType& type = task_.graph[node].type;
    std::vector<int> deferred;
    for (size_t i = 0; i < task_.outputs.size(); ++i) {
      const TaskOutput& output = task_.outputs[i];
      if (output.node != node) continue;
      store.tensor = output_tensors_[i];
      if (output.updates && !CanOverwrite(stage_number, store, store.tensor)) {
        deferred.push_back(store.tensor);
        continue;
      }
      stores.push_back(store);
      // A rounded output cannot stand in for the value.
      if (!output.updates && output.type == type) storage_.homes.try_emplace(node, store.tensor);
    }
    // A deferred copy reads under a number of its own, as an input's node may be overwritten first.
    const auto reader = last_reader_.find(node);
    const bool loaded = reader != last_reader_.end() && !storage_.homes.contains(node);
    if (!loaded && deferred.empty()) return;
    store.tensor =
        TakeScratch(node, stage_number, deferred.empty() ? reader->second : stages_.size());
    stores.push_back(store);
    if (loaded) storage_.homes[node] = store.tensor;
    for (int tensor : deferred) AddCopy(store.tensor, tensor);
  }

  void AddCopy(int from, int to) {
    const NodeId source = static_cast<NodeId>(task_.graph.size() + copies_.size());
    storage_.homes[source] = from;
    const TensorType& type = storage_.tensors[from].type;
    Stage copy{.label = storage_.tensors[to].name + ":copy", .shape = {type.elements()}};
    std::erase(copy.shape, 1);
    copy.frame.columns = type.elements();
    copy.frame.grows = storage_.tensors[from].growth > 0;
    const Index position = Index::Variable(kFirstAxisVariable, type.elements());
    const ValueId value = copy.program.Add({.kind = Value::Kind::kLoad,
                                            .type = ComputeType(type.dtype),
                                            .node = source,
                                            .index = position});
    copy.stores.push_back({source, value, position, false, to});
    copies_.push_back(std::move(copy));
  }

  const Task& task_;
  std::vector<Stage>& stages_;
  std::vector<std::string> labels_;
  Storage storage_;
  std::vector<int> output_tensors_;
  std::map<NodeId, size_t> last_reader_;
  std::map<int, size_t> scratch_;  // Each scratch tensor, with the last stage that needs it.
  std::vector<Stage> copies_;
};

}  // namespace

int Storage::AddScratch(const std::string& hint, const TensorType& type) {
  std::string name = hint;
  const auto taken = [&] {
    return name == "SM_COUNT" ||
           std::find(reserved_names.begin(), reserved_names.end(), name) != reserved_names.end() ||
           std::any_of(tensors.begin(), tensors.end(),
                       [&](const Tensor& tensor) { return tensor.name == name; });
  };
  for (int suffix = 2; taken(); ++suffix) name = hint + "_" + std::to_string(suffix);
  tensors.push_back({name, {type.dtype, {type.elements()}}, Tensor::Role::kScratch});
  return static_cast<int>(tensors.size()) - 1;
}

Storage AssignStorage(const Task& task, const RunTimeScale& scale, std::vector<Stage>& stages) {
  return StorageAssigner(task, scale, stages).Run();
}

}  // namespace landrace
