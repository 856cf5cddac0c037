// What multiplies a product's terms, and in which precision.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "generator/schedule.h"

namespace landrace {

enum class Engine { kFma, kMma, kWgmma };

// How a tile holds its terms. A split term is a rounded value and the rounded rest, in two planes.
// The second plane of a mixed one has both the rest and the value in bf16, so that one product of
// twice the terms gives both corrections.
enum class TermFormat { kF32, kTf32, kF16, kBf16, kSplitTf32, kSplitMixed, kSplitBf16 };

std::string_view NameOf(Engine engine);
std::string_view NameOf(TermFormat format);

// A row of a tile is 128 bytes of terms, in parts of 16. Sizes in shared memory count words.
constexpr int64_t kTileRowWords = 32;
constexpr int64_t kTileRowParts = 8;
constexpr int64_t kStepsInTurn = kTileRowParts / 2;  // An instruction takes two parts.

int PlanesOf(TermFormat format);
int ProductsOf(TermFormat format);   // For each step.
int TermsInPart(TermFormat format);  // Of 16 bytes.
inline int64_t TermsInTurn(TermFormat format) { return kTileRowParts * TermsInPart(format); }
DType TypeOfTerms(TermFormat format);  // f32 for TF32.

// Those that the machine has, the fastest last.
std::vector<Engine> EnginesOf(const Machine& machine);

// The 16-bit type that holds a value exactly, or else f32.
DType ExactType(const Program& program, const Storage& storage, ValueId id);

// For tensor cores, and factors of these exact types in that tiled loop. Not every family `mixes`.
TermFormat ChooseTermFormat(DType first, DType second, const Value& loop, bool mixes,
                            StageGenes& genes);

// Whether this is that function's gene, and keeps fewer bits than f32's bounds always need.
bool ChoseApproximateTerms(const Gene& gene);

// A gene whose values are of a type that has a NameOf.
template <typename Choice>
Choice ChooseAmong(StageGenes& genes, const std::string& gene, const std::vector<Choice>& offered,
                   Choice preferred, Trait trait) {
  std::vector<std::string> words;
  words.reserve(offered.size());
  for (Choice choice : offered) words.emplace_back(NameOf(choice));
  const std::string word = genes.Word(gene, words, std::string(NameOf(preferred)), trait);
  return offered[std::find(words.begin(), words.end(), word) - words.begin()];
}

}  // namespace landrace
