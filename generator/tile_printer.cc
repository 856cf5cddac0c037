#include "generator/tile_printer.h"

#include <fmt/format.h>

#include <array>

namespace landrace {

void PrintUnrolled(KernelWriter& out, const std::string& counter, const std::string& count,
                   const KernelWriter::Body& body) {
  out.Line("#pragma unroll");
  out.Scope(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", counter, count), body);
}

void TilePrinter::DeclareRegisters() {
  const std::string steps = fmt::format("[{}]", operand_.steps);
  for (int number = 0; number < std::ssize(operand_.patches.patches); ++number) {
    const Patch& patch = operand_.patches.patches[number];
    const Tensor& tensor = out_.storage().tensors[patch.tensor];
    PackArray packs{out_.Fresh(tensor.name + "_held"), tensor.type.dtype, patch.width};
    out_.Line(out_.dialect().DeclarePacks(packs, steps, patch.chunks, true));
    packs.name += "[step]";
    patches_[number] = packs;
  }
  const Program& program = operand_.stage.program;
  const auto is_load = [&](ValueId id) { return program[id].kind == Value::Kind::kLoad; };
  for (ValueId id : program.Reachable(operand_.stage.roots(), std::not_fn(is_load))) {
    if (!is_load(id) || operand_.patches.reads.contains(id)) continue;
    scattered_[id] = out_.Fresh(out_.storage().home(program[id].node).name + "_held");
    out_.Line(fmt::format("{} {}{}[{}] = {{{{0}}}};", out_.dialect().ArrayType(program[id].type),
                          scattered_[id], steps, operand_.lines * operand_.vector));
  }
}

std::string TilePrinter::Held(ValueId load) const {
  return fmt::format("{}[step][{}e]", scattered_.at(load),
                     operand_.lines > 1 ? fmt::format("line * {} + ", operand_.vector) : "");
}

// `inside` holds where the box has any terms.
void TilePrinter::ForEachBox(const std::string& turn,
                             const std::function<void(std::string inside)>& body) {
  const int64_t places = operand_.tile / operand_.lines;
  PrintUnrolled(out_, "step", std::to_string(operand_.steps), [&] {
    // Spelt so that what does not change with the step is plain to the compiler.
    const bool along = operand_.parts_first;
    const int64_t fastest = along ? kTileRowParts : places;
    std::string fast = fmt::format("thread % {}", fastest);
    std::string slow = fmt::format("thread / {0} + step * (THREADS / {0})", fastest);
    if (fastest > plan_.threads) {
      fast = fmt::format("thread + step * THREADS % {}", fastest);
      slow = fmt::format("step * THREADS / {}", fastest);
    }
    out_.Line(fmt::format("const int tile_place = {}, part = {};", along ? slow : fast,
                          along ? fast : slow));
    out_.DeclareIndex("row", fmt::format("{} * {} + tile_place", tile_, places));
    out_.DeclareIndex("column", fmt::format("{} * {} + part", turn, kTileRowParts));
    const bool ragged_rows = operand_.extent % operand_.tile != 0;
    const bool ragged_terms = operand_.vectors % kTileRowParts != 0;
    out_.If(
        operand_.boxes() < plan_.threads ? fmt::format("thread < {}", operand_.boxes()) : "", [&] {
          body(AllOf({ragged_rows ? fmt::format("row < {}", operand_.extent / operand_.lines) : "",
                      ragged_terms ? fmt::format("column < {}", operand_.vectors) : ""}));
        });
  });
}

void TilePrinter::Fetch(const std::string& turn) {
  vectors_.values.loaded.clear();
  ForEachBox(turn, [&](const std::string& inside) {
    out_.If(inside, [&] {
      for (const auto& [patch, packs] : patches_)
        vectors_.LoadPatch(patch, packs, CacheHint::kCached);
      if (scattered_.empty()) return;
      out_.Repeat("line", operand_.lines, "", [&] {
        out_.Repeat("e", operand_.vector, "", [&] {
          out_.If(vectors_.values.PrintMask(operand_.valid), [&] {
            for (const auto& [load, name] : scattered_)
              out_.Line(fmt::format("{} = {};", Held(load), vectors_.values.Print(load).text));
          });
        });
      });
    });
  });
}

std::string TilePrinter::PlaceOfPart() const {
  return fmt::format(
      "tile_word({}, part)",
      operand_.lines > 1 ? fmt::format("tile_place * {} + line", operand_.lines) : "tile_place");
}

void TilePrinter::PrintTerms(const std::string& inside) {
  out_.Line(fmt::format("float tile_terms[{}] = {{0}};", operand_.vector));
  out_.Repeat("e", operand_.vector, "", [&] {
    out_.If(AllOf({inside, vectors_.values.PrintMask(operand_.valid)}), [&] {
      for (const auto& [load, name] : scattered_) out_.Bind(load, Held(load));
      out_.Line(fmt::format("tile_terms[e] = {};",
                            vectors_.values.Print(operand_.stage.stores[0].value).text));
    });
  });
}

void TilePrinter::Stash(const std::string& turn, const std::string& to) {
  constexpr std::array kStores = {"",
                                  "tile_store_tf32",
                                  "tile_store_f16",
                                  "tile_store_bf16",
                                  "tile_store_split_tf32",
                                  "tile_store_split_bf16"};
  vectors_.values.loaded = patches_;
  ForEachBox(turn, [&](const std::string& inside) {
    out_.Repeat("line", operand_.lines, "", [&] {
      PrintTerms(inside);
      const std::string place = to + " + " + PlaceOfPart();
      if (plan_.format == TermFormat::kF32) {
        return out_.Line(
            out_.dialect().StorePack(DType::kF32, 4, place, "tile_terms", CacheHint::kCached));
      }
      const char* store = kStores[static_cast<size_t>(plan_.format)];
      out_.dialect().Use(store);
      out_.Line(fmt::format(
          "{}({}, tile_terms{});", store, place,
          plan_.planes() > 1 ? fmt::format(", {}", operand_.tile * kTileRowWords) : ""));
    });
  });
}

std::string TilePrinter::CopyOfPart(const std::string& to, const std::string& from) {
  if (!plan_.cuda) return out_.dialect().StorePack(DType::kF32, 4, to, from, CacheHint::kCached);
  out_.dialect().Use("tile_copy");
  return fmt::format("tile_copy({}, {});", to, from);
}

void TilePrinter::Copy(const std::string& turn, const std::string& to) {
  const Patch& patch = operand_.patches.patches[0];
  const std::string place = to + " + " + PlaceOfPart();
  ForEachBox(turn, [&](const std::string& inside) {
    out_.If(
        inside,
        [&] {
          out_.Line(CopyOfPart(place, fmt::format("{} + ({})", out_.Parameter(patch.tensor, false),
                                                  vectors_.values.Print(patch.address).text)));
        },
        [&] {
          out_.Line("const float tile_terms[4] = {0};");
          out_.Line(
              out_.dialect().StorePack(DType::kF32, 4, place, "tile_terms", CacheHint::kCached));
        });
  });
}

void TilePrinter::CopyPacked(int scratch, const std::string& turn, const std::string& to) {
  const int64_t words = plan_.TileWords(side_);
  PrintUnrolled(out_, "step", std::to_string(CeilDiv(words, 4 * plan_.threads)), [&] {
    out_.Line("const int at = 4 * (step * THREADS + thread);");
    out_.If(words % (4 * plan_.threads) != 0 ? fmt::format("at < {}", words) : "", [&] {
      out_.Line(CopyOfPart(
          to + " + at",
          fmt::format("{} + (((band * {} + {}) * TURNS + {}) * {} + at)",
                      out_.Parameter(scratch, false), operand_.tiles(), tile_, turn, words)));
    });
  });
}

}  // namespace landrace
