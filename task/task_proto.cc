#include "task/task_proto.h"

#include <cmath>

#include "task/graph_rules.h"
#include "task/mistake.h"

namespace landrace {
namespace {

void WriteIndex(const Index& index, proto::Index& out) {
  out.set_constant(index.constant());
  for (const Index::Term& term : index.terms()) {
    proto::Index::Term& written = *out.add_terms();
    written.set_coefficient(term.coefficient);
    if (term.kind == Index::Term::Kind::kVariable) {
      written.mutable_variable()->set_id(term.variable);
      written.mutable_variable()->mutable_extent()->set_size(term.max + 1);
      continue;
    }
    auto& division = term.kind == Index::Term::Kind::kQuotient ? *written.mutable_quotient()
                                                               : *written.mutable_remainder();
    WriteIndex(*term.numerator, *division.mutable_numerator());
    division.mutable_divisor()->set_size(term.divisor);
  }
}

struct KindWriter {
  proto::Node& out;

  void operator()(const Input& input) const { out.mutable_input()->set_position(input.position); }
  void operator()(const Constant& constant) const {
    *out.mutable_constant()->mutable_value() = ToProto(constant.value);
  }
  void operator()(const Iota&) const { out.mutable_iota(); }
  void operator()(const Map& map) const { out.mutable_map()->set_op(std::string(OpName(map.op))); }
  void operator()(const View& view) const {
    proto::Node::View& written = *out.mutable_view();
    for (const Index& index : view.index) WriteIndex(index, *written.add_index());
    for (const Index& condition : view.mask) WriteIndex(condition, *written.add_mask());
    for (int64_t extent : view.gather_extents) written.add_gather_extents()->set_size(extent);
    *written.mutable_fill() = ToProto(view.fill);
  }
  void operator()(const Reduce& reduce) const {
    out.mutable_reduce()->set_combiner(std::string(CombinerName(reduce.combiner)));
    for (int axis : reduce.axes) out.mutable_reduce()->add_axes(axis);
  }
  void operator()(const Scan& scan) const {
    out.mutable_scan()->set_combiner(std::string(CombinerName(scan.combiner)));
    out.mutable_scan()->set_axis(scan.axis);
  }
  void operator()(const Contract& contract) const {
    out.mutable_contract()->set_allow_tf32(contract.allow_tf32);
    for (int axis : contract.axes) out.mutable_contract()->add_axes(axis);
  }
};

void WriteInput(const TaskInput& input, proto::TaskInput& out) {
  out.set_name(input.name);
  *out.mutable_type() = ToProto(input.type);
  if (input.value) *out.mutable_value() = ToProto(*input.value);
  if (input.special) *out.mutable_special() = ToProto(*input.special);
  if (input.data) out.set_data(*input.data);
  if (input.run_time_axis) out.set_run_time_axis(*input.run_time_axis);
  if (const auto& layout = input.layout) {
    out.mutable_layout()->mutable_shape()->Add(layout->shape.begin(), layout->shape.end());
    out.mutable_layout()->mutable_strides()->Add(layout->strides.begin(), layout->strides.end());
  }
  if (input.range) {
    *out.mutable_range()->mutable_low() = ToProto(input.range->first);
    *out.mutable_range()->mutable_high() = ToProto(input.range->second);
  }
}

int64_t ReadExtent(const proto::Extent& extent) {
  if (extent.size() < 1 || extent.size() > rules::kMaxNodeElements) {
    front::Fail("an index has the extent or divisor {}", extent.size());
  }
  return extent.size();
}

Index ReadIndex(const proto::Index& index);

Index ReadAtom(const proto::Index::Term& term) {
  if (term.has_variable()) {
    return Index::Variable(term.variable().id(), ReadExtent(term.variable().extent()));
  }
  if (term.has_quotient()) {
    return ReadIndex(term.quotient().numerator()) / ReadExtent(term.quotient().divisor());
  }
  if (!term.has_remainder()) front::Fail("an index has a term that this version does not know");
  return ReadIndex(term.remainder().numerator()) % ReadExtent(term.remainder().divisor());
}

Index ReadIndex(const proto::Index& index) {
  const auto size = [](int64_t value) { return std::abs(static_cast<double>(value)); };
  constexpr int kMostTerms = 1000;
  if (index.terms_size() > kMostTerms) front::Fail("an index has over {} terms", kMostTerms);
  Index sum = index.constant();
  double reach = size(index.constant());
  const auto check_reach = [&] {
    if (reach > 0x1p60) front::Fail("an index could overflow");
  };
  check_reach();
  for (const proto::Index::Term& term : index.terms()) {
    const Index atom = ReadAtom(term);
    reach += size(term.coefficient()) * (size(atom.min()) + size(atom.max()));
    check_reach();
    sum = sum + atom * term.coefficient();
  }
  return sum;
}

template <typename Enum>
Enum ReadEnum(const std::string& name, Enum last, std::string_view (*name_of)(Enum)) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  front::Fail("this version does not know the operation {}", front::Quoted(name));
}

View ReadView(const proto::Node::View& view) {
  View read{.fill = FromProto(view.fill())};
  for (const auto& index : view.index()) read.index.push_back(ReadIndex(index));
  for (const auto& condition : view.mask()) read.mask.push_back(ReadIndex(condition));
  for (const auto& extent : view.gather_extents())
    read.gather_extents.push_back(ReadExtent(extent));
  return read;
}

decltype(Node::kind) ReadKind(const proto::Node& node) {
  const auto combiner = [](const std::string& name) {
    return ReadEnum(name, Combiner::kArgMax, CombinerName);
  };
  const auto axes = [](const auto& kind) {
    return std::vector<int>(kind.axes().begin(), kind.axes().end());
  };
  if (node.has_input()) return Input{node.input().position()};
  if (node.has_constant()) return Constant{FromProto(node.constant().value())};
  if (node.has_iota()) return Iota{};
  if (node.has_map()) return Map{ReadEnum(node.map().op(), Op::kCast, OpName)};
  if (node.has_view()) return ReadView(node.view());
  if (node.has_reduce()) return Reduce{combiner(node.reduce().combiner()), axes(node.reduce())};
  if (node.has_scan()) return Scan{combiner(node.scan().combiner()), node.scan().axis()};
  if (node.has_contract()) return Contract{axes(node.contract()), node.contract().allow_tf32()};
  front::Fail("it has a kind of node that this version does not know");
}

TaskInput InputFromProto(const proto::TaskInput& input) {
  TaskInput read{.name = input.name(), .type = FromProto(input.type())};
  if (input.has_value()) read.value = FromProto(input.value());
  if (input.has_special()) read.special = FromProto(input.special());
  if (input.has_data()) read.data = std::make_shared<const std::string>(input.data());
  if (input.has_run_time_axis()) read.run_time_axis = input.run_time_axis();
  if (input.has_layout()) {
    const proto::TaskInput::Layout& layout = input.layout();
    read.layout = {{layout.shape().begin(), layout.shape().end()},
                   {layout.strides().begin(), layout.strides().end()}};
  }
  if (input.has_range()) {
    read.range = {FromProto(input.range().low()), FromProto(input.range().high())};
  }
  return read;
}

}  // namespace

proto::TensorType ToProto(const TensorType& type) {
  proto::TensorType out;
  out.set_dtype(static_cast<proto::DType>(type.dtype));
  for (int64_t size : type.shape) out.add_shape()->set_size(size);
  return out;
}

proto::Scalar ToProto(const Scalar& value) {
  proto::Scalar out;
  if (const double* real = std::get_if<double>(&value)) {
    out.set_real(*real);
  } else {
    out.set_integer(std::get<int64_t>(value));
  }
  return out;
}

proto::Task ToProto(const Task& task) {
  proto::Task out;
  out.set_name(task.name);
  for (const auto& [name, size] : task.dims) {
    proto::Dim& dim = *out.add_dims();
    dim.set_name(name);
    dim.mutable_extent()->set_size(size);
  }
  for (const TaskInput& input : task.inputs) WriteInput(input, *out.add_inputs());
  for (const TaskOutput& output : task.outputs) {
    proto::TaskOutput& written = *out.add_outputs();
    written.set_name(output.name);
    *written.mutable_type() = ToProto(output.type);
    written.set_node(output.node);
    if (output.updates) written.set_updates(*output.updates);
    if (output.run_time_axis) written.set_run_time_axis(*output.run_time_axis);
  }
  for (const Node& node : task.graph) {
    proto::Node& written = *out.add_graph();
    *written.mutable_type() = ToProto(node.type);
    for (NodeId operand : node.operands) written.add_operands(operand);
    written.set_name(node.name);
    std::visit(KindWriter{written}, node.kind);
  }
  if (task.tolerance.l2) out.mutable_tolerance()->set_l2(*task.tolerance.l2);
  if (task.tolerance.element) out.mutable_tolerance()->set_element(*task.tolerance.element);
  out.set_warm_cache(task.warm_cache);
  out.set_notes(task.notes);
  out.mutable_references()->Add(task.references.begin(), task.references.end());
  out.mutable_starts()->Add(task.starts.begin(), task.starts.end());
  out.mutable_headers()->Add(task.headers.begin(), task.headers.end());
  out.mutable_options()->Add(task.options.begin(), task.options.end());
  if (task.module) *out.mutable_module() = *task.module;
  if (task.run_time) *out.mutable_run_time() = *task.run_time;
  return out;
}

TensorType FromProto(const proto::TensorType& type) {
  TensorType read{.dtype = static_cast<DType>(type.dtype())};
  for (const proto::Extent& extent : type.shape()) read.shape.push_back(extent.size());
  return read;
}

Scalar FromProto(const proto::Scalar& value) {
  return value.has_real() ? Scalar(value.real()) : Scalar(value.integer());
}

absl::StatusOr<Task> FromProto(const proto::Task& task) {
  Task read{.name = task.name(), .warm_cache = task.warm_cache(), .notes = task.notes()};
  for (const proto::Dim& dim : task.dims()) read.dims[dim.name()] = dim.extent().size();
  for (const proto::TaskInput& input : task.inputs()) read.inputs.push_back(InputFromProto(input));
  for (const proto::TaskOutput& output : task.outputs()) {
    read.outputs.push_back({output.name(), FromProto(output.type()), output.node()});
    if (output.has_updates()) read.outputs.back().updates = output.updates();
    if (output.has_run_time_axis()) read.outputs.back().run_time_axis = output.run_time_axis();
  }
  if (task.tolerance().has_l2()) read.tolerance.l2 = task.tolerance().l2();
  if (task.tolerance().has_element()) read.tolerance.element = task.tolerance().element();
  read.references.assign(task.references().begin(), task.references().end());
  read.starts.assign(task.starts().begin(), task.starts().end());
  read.headers.assign(task.headers().begin(), task.headers().end());
  read.options.assign(task.options().begin(), task.options().end());
  if (task.has_module()) read.module = std::make_shared<const proto::Module>(task.module());
  if (task.has_run_time())
    read.run_time = std::make_shared<const proto::RunTimeDim>(task.run_time());
  try {
    for (const proto::Node& node : task.graph()) {
      Node& added = read.graph.emplace_back();
      added.kind = ReadKind(node);
      added.type = FromProto(node.type());
      added.operands.assign(node.operands().begin(), node.operands().end());
      added.name = node.name();
    }
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus("malformed task");
  }
  LR_RETURN_IF_ERROR(rules::Validate(read));
  return read;
}

}  // namespace landrace
