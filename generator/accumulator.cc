#include "generator/accumulator.h"

#include <fmt/format.h>

#include <limits>

namespace landrace {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

}  // namespace

// The fields: {result}, {extreme, its column}, {max, sum of exp(v - max)}, or
// {sum, count, sum of (v - mean)^2}.
Accumulator::Accumulator(KernelWriter& out, ValuePrinter& values, const FoldPlan& plan,
                         ValueId fold)
    : out_(out),
      values_(values),
      plan_(plan),
      fold_(fold),
      combiner_(plan.stage.program[fold].combiner),
      type_(plan.stage.program[plan.stage.program[fold].operands[0]].type),
      subscript_(plan.rows_per_thread() > 1 ? "[e]" : "") {
  const Program& program = plan.stage.program;
  const auto add = [&](ValueId id, const std::string& unnamed, DType type, Combiner combiner) {
    const std::string neutral = PrintNeutral(out.dialect(), combiner, type).text;
    const bool named = id >= 0 && !program[id].name.empty();
    fields_.push_back({Declare(named ? program[id].name : unnamed, type, neutral), type, neutral});
  };
  if (IsArgCombiner(combiner_)) {
    form_ = Form::kArg;
    add(-1, "extreme", type_, combiner_);
    add(fold, "place", plan.wide_indices ? DType::kI64 : DType::kI32, Combiner::kMin);
    return;
  }
  add(fold, fmt::format("row_{}", CombinerName(combiner_)), type_, combiner_);
  for (const auto& [id, follower] : plan.followers) {
    if (follower.leader != fold) continue;
    follower_ = id;
    form_ = follower.is_softmax() ? Form::kSoftmax : Form::kMoments;
    if (form_ == Form::kMoments) add(-1, "count", type_, Combiner::kSum);
    add(id, form_ == Form::kMoments ? "squares" : "exp_sum", type_, Combiner::kSum);
  }
}

void Accumulator::ForEachRow(const KernelWriter::Body& body) {
  out_.Repeat("e", plan_.rows_per_thread(), "VECTOR", body);
}

std::string Accumulator::Declare(const std::string& hint, DType type, const std::string& start) {
  std::string name = out_.Fresh(hint);
  const std::string type_name = out_.dialect().Type(type);
  if (subscript_.empty()) {
    out_.Line(fmt::format("{} {} = {};", type_name, name, start));
  } else {
    out_.Line(fmt::format("{} {}[{}];", type_name, name, out_.Constant("VECTOR", plan_.vector)));
    ForEachRow([&] { Assign(name + subscript_, start); });
  }
  return name;
}

std::string Accumulator::Snapshot(const std::string& hint, const std::string& value) {
  std::string name = out_.Fresh(hint);
  out_.Line(fmt::format("const {} {} = {};", out_.dialect().Type(type_), name, value));
  return name;
}

void Accumulator::Assign(const std::string& name, const std::string& value) {
  out_.Line(fmt::format("{} = {};", name, value));
}

std::string Accumulator::Literal(double value) {
  return PrintLiteral(out_.dialect(), type_, value).text;
}

// What a sum of exp(v - from) is multiplied by to become a sum of exp(v - to).
std::string Accumulator::Rescale(const std::string& from, const std::string& to) {
  return fmt::format("({0} == {1} ? {2} : {3}({0} - {1}))", from, to, Literal(1),
                     out_.dialect().MathFunction("exp", type_, plan_.fast_math));
}

std::string Accumulator::Mean(const std::string& sum, const std::string& count) {
  return fmt::format("{} / {}({}, {})", sum, out_.dialect().GenericFunction("maximum", type_),
                     count, Literal(1));
}

void Accumulator::BeforePhase(ValueId id) {
  const auto declare = [&](const std::string& hint, const std::string& start) {
    tile_.push_back(Declare(hint, type_, start) + subscript_);
  };
  if (id == fold_) {
    tile_.clear();
    // Adding a tile's sum as a whole keeps the rounding error of a long row small.
    const bool blocked = combiner_ == Combiner::kSum && IsFloat(type_) && plan_.depth > plan_.steps;
    if (form_ == Form::kSoftmax) declare("earlier_max", At(0));
    if (form_ == Form::kMoments || blocked) declare("tile_sum", Literal(0));
    if (form_ == Form::kMoments) declare("tile_count", Literal(0));
    return;
  }
  if (form_ == Form::kSoftmax) {
    out_.Line(
        "// The sum so far follows the maximum as it rises. A masked run adds exp(-inf - 0).");
    ForEachRow([&] { out_.Line(fmt::format("{} *= {};", At(1), Rescale(tile_[0], At(0)))); });
    declare("shift", fmt::format("{0} == {1} ? {2} : {0}", At(0), Literal(-kEndless), Literal(0)));
  } else {
    out_.Line("// Squares are taken about the tile's own mean, so a large offset cancels nothing.");
    declare("tile_mean", Mean(tile_[0], tile_[1]));
  }
  out_.Bind(plan_.followers.at(id).pivot, tile_.back());
  declare(form_ == Form::kSoftmax ? "tile_exp_sum" : "tile_squares", Literal(0));
}

void Accumulator::AddElement(ValueId id) {
  const ValueId term = plan_.stage.program[id].operands[0];
  if (form_ == Form::kArg) {
    const std::string challenger = values_.PrintNamed(term);
    out_.Line(fmt::format("if ({}) {} = {}, {} = {};",
                          PrintBeats(combiner_, type_, challenger, At(0)), At(0), challenger, At(1),
                          values_.Print(plan_.place).text));
    return;
  }
  const bool follows = id != fold_;
  std::string total = form_ == Form::kSoftmax || tile_.empty() ? At(0) : tile_[0];
  if (follows) total = tile_.back();
  Assign(total, PrintCombination(out_.dialect(), follows ? Combiner::kSum : combiner_, type_, total,
                                 values_.Print(term))
                    .text);
  if (form_ == Form::kMoments && !follows)
    out_.Line(fmt::format("{} += {};", tile_[1], Literal(1)));
}

void Accumulator::AfterPhase(ValueId id) {
  if (id != follower_.value_or(fold_) || tile_.empty()) return;
  ForEachRow([&] {
    if (form_ == Form::kMoments) return MergeMoments(tile_[0], tile_[1], tile_.back());
    out_.Line(fmt::format("{} += {};", At(fields_.size() - 1), tile_.back()));
  });
}

// Chan's formula: the squares of two groups, plus what the distance between their means adds.
void Accumulator::MergeMoments(const std::string& sum, const std::string& count,
                               const std::string& squares) {
  const std::string distance = Snapshot("distance", Mean(sum, count) + " - " + Mean(At(0), At(1)));
  const std::string weight = Snapshot("weight", Mean(At(1) + " * " + count, At(1) + " + " + count));
  out_.Line(fmt::format("{0} += {1} + {2} * ({2} * {3});", At(2), squares, distance, weight));
  out_.Line(fmt::format("{} += {}, {} += {};", At(0), sum, At(1), count));
}

void Accumulator::Merge(const std::vector<std::string>& other) {
  if (form_ == Form::kMoments) return MergeMoments(other[0], other[1], other[2]);
  if (form_ == Form::kArg) {
    out_.Line(fmt::format("if ({}) {} = {}, {} = {};",
                          PrintBeats(combiner_, type_, other[0], At(0)), At(0), other[0], At(1),
                          other[1]));
    return;
  }
  const std::string earlier = form_ == Form::kSoftmax ? Snapshot("earlier_max", At(0)) : "";
  Assign(At(0), PrintCombination(out_.dialect(), combiner_, type_, At(0), other[0]).text);
  if (form_ == Form::kSoftmax) {
    Assign(At(1), fmt::format("{} * {} + {} * {}", At(1), Rescale(earlier, At(0)), other[1],
                              Rescale(other[0], At(0))));
  }
}

void Accumulator::Reduce(const AllReduce& all_reduce, size_t field, Combiner combiner) {
  all_reduce(At(field), {combiner, fields_[field].type, fields_[field].neutral});
}

// Each form needs only scalar exchanges: once the first field is agreed, a thread restates its
// other field in those terms.
void Accumulator::Combine(const AllReduce& all_reduce) {
  if (form_ == Form::kPlain) return Reduce(all_reduce, 0, combiner_);
  const std::string own = Snapshot("own", form_ == Form::kMoments ? Mean(At(0), At(1)) : At(0));
  if (form_ == Form::kMoments) {
    const std::string own_count = Snapshot("own_count", At(1));
    Reduce(all_reduce, 0, Combiner::kSum);
    Reduce(all_reduce, 1, Combiner::kSum);
    const std::string distance = Snapshot("distance", own + " - " + Mean(At(0), At(1)));
    out_.Line(fmt::format("{0} += {1} * ({1} * {2});", At(2), distance, own_count));
    return Reduce(all_reduce, 2, Combiner::kSum);
  }
  Reduce(all_reduce, 0, combiner_ == Combiner::kArgMin ? Combiner::kMin : Combiner::kMax);
  if (form_ == Form::kSoftmax) {
    out_.Line(fmt::format("{} *= {};", At(1), Rescale(own, At(0))));
    return Reduce(all_reduce, 1, Combiner::kSum);
  }
  out_.Line(fmt::format("if ({}) {} = {};", PrintBeats(combiner_, type_, At(0), own), At(1),
                        fields_[1].neutral));
  Reduce(all_reduce, 1, Combiner::kMin);
}

void Accumulator::Publish() {
  if (form_ == Form::kArg) {
    // No column beats the starting value if all are equal to it, and then the first is the answer.
    ForEachRow(
        [&] { out_.Line(fmt::format("if ({0} == {1}) {0} = 0;", At(1), fields_[1].neutral)); });
    out_.Bind(fold_, values_.Converted(At(1), fields_[1].type, DType::kI64));
    return;
  }
  if (form_ == Form::kSoftmax) {
    // As in the two-pass form, where such a row adds exp(-inf + inf).
    ForEachRow([&] {
      out_.Line(fmt::format("if ({} == {}) {} = {};", At(0), Literal(-kEndless), At(1),
                            Literal(std::numeric_limits<double>::quiet_NaN())));
    });
  }
  out_.Bind(fold_, At(0));
  if (follower_) out_.Bind(*follower_, At(fields_.size() - 1));
}

}  // namespace landrace
