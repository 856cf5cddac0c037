#include "generator/term_formats.h"

#include <array>

namespace landrace {
namespace {

bool WritesOnlyF16(const Storage& storage) {
  return std::all_of(storage.tensors.begin(), storage.tensors.end(), [](const Tensor& tensor) {
    return tensor.type.dtype == DType::kF16 ||
           (tensor.role != Tensor::Role::kOutput && tensor.role != Tensor::Role::kUpdated);
  });
}

}  // namespace

std::string_view NameOf(Engine engine) {
  return std::array{"fma", "mma", "wgmma"}[static_cast<size_t>(engine)];
}

std::string_view NameOf(TermFormat format) {
  constexpr std::array kNames = {"f32",        "tf32",        "f16",       "bf16",
                                 "split_tf32", "split_mixed", "split_bf16"};
  return kNames[static_cast<size_t>(format)];
}

int PlanesOf(TermFormat format) { return format >= TermFormat::kSplitTf32 ? 2 : 1; }

int ProductsOf(TermFormat format) {
  return format == TermFormat::kSplitMixed ? 2 : 2 * PlanesOf(format) - 1;
}

int TermsInPart(TermFormat format) { return 16 / ByteSize(TypeOfTerms(format)); }

DType TypeOfTerms(TermFormat format) {
  if (format == TermFormat::kF16) return DType::kF16;
  return format == TermFormat::kBf16 || format == TermFormat::kSplitBf16 ? DType::kBF16
                                                                         : DType::kF32;
}

std::vector<Engine> EnginesOf(const Machine& machine) {
  std::vector<Engine> engines = {Engine::kFma};
  if (machine.cuda && machine.compute_capability >= 80) engines.push_back(Engine::kMma);
  if (machine.cuda && machine.compute_capability == 90) engines.push_back(Engine::kWgmma);
  return engines;
}

DType ExactType(const Program& program, const Storage& storage, ValueId id) {
  const Value& value = program[id];
  if (value.kind == Value::Kind::kLoad) {
    const DType stored = storage.home(value.node).type.dtype;
    return IsHalfWidth(stored) ? stored : DType::kF32;
  }
  if (value.is(Op::kCast)) return value.rounding;
  if ((value.is(Op::kWhere) || value.is(Op::kMax)) && program[value.operands.back()].is_constant(0))
    return ExactType(program, storage, value.operands[value.operands.size() - 2]);
  return DType::kF32;
}

TermFormat ChooseTermFormat(DType first, DType second, const Value& loop, bool mixes,
                            StageGenes& genes) {
  const bool exact = first == second && IsHalfWidth(first);
  const bool may_round = loop.rounding != DType::kF32;
  const auto either = [&](DType type) { return first == type || second == type; };
  std::vector<TermFormat> formats;
  if (!exact) formats = {TermFormat::kSplitTf32, TermFormat::kSplitBf16};
  if (!exact && mixes) formats.insert(formats.begin() + 1, TermFormat::kSplitMixed);
  if (!exact && may_round) formats.push_back(TermFormat::kTf32);
  // TF32 has the precision of f16, but the range of f32.
  const bool in_range =
      WritesOnlyF16(genes.storage) && !either(DType::kBF16) && !loop.summed_factor;
  if (either(DType::kF16) && (exact || in_range)) formats.push_back(TermFormat::kF16);
  if (either(DType::kBF16) && (exact || loop.rounding == DType::kBF16))
    formats.push_back(TermFormat::kBf16);
  // Where mixed terms are not on offer, the first are taken.
  return ChooseAmong(genes, "terms", formats, may_round ? formats.back() : TermFormat::kSplitMixed,
                     Trait::kAlgorithm);
}

bool ChoseApproximateTerms(const Gene& gene) {
  return gene.values[gene.chosen] == NameOf(TermFormat::kSplitBf16);
}

}  // namespace landrace
