#include "task/sizes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "task/compute.h"
#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/scalar_ops.h"
#include "task/source_text.h"
#include "task/tokens.h"

namespace landrace::front {
namespace {

__extension__ using Wide = __int128;

// C's precedence, from the loosest; 0 for anything else.
int PrecedenceInC(const Token& token) {
  static constexpr std::array<std::string_view, 10> kLevels = {
      " || or ", " && and ",    " | ",     " ^ ",   " & ",
      " == != ", " < <= > >= ", " << >> ", " + - ", " * / // % "};
  if (token.kind == Token::Kind::kString) return 0;
  const std::string spaced = ' ' + token.text + ' ';
  for (size_t level = 0; level < kLevels.size(); ++level) {
    if (kLevels[level].find(spaced) != std::string_view::npos) return static_cast<int>(level) + 1;
  }
  return 0;
}
constexpr int kFirstBitwiseLevel = 3;
constexpr int kEqualityLevel = 6;
constexpr int kOrderLevel = 7;

Wide FloorQuotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

// Operands fit 64 bits, so nothing here overflows.
Wide ApplyInC(const std::string& op, Wide a, Wide b) {
  if ((op == "/" || op == "//" || op == "%" || op == "cdiv") && b == 0) Fail("division by zero");
  if ((op == "<<" || op == ">>") && (b < 0 || b > 63)) Fail("a shift must be by 0 to 63 bits");
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/") return a / b;
  if (op == "%") return a % b;
  if (op == "//") return FloorQuotient(a, b);
  if (op == "cdiv") return -FloorQuotient(-a, b);
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  if (op == "<<") return a * (Wide{1} << b);
  if (op == ">>") return a >> b;
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "&&" || op == "and") return a != 0 && b != 0;
  if (op == "||" || op == "or") return a != 0 || b != 0;
  if (op == "!=") return a != b;
  return (op[0] == '<' && a < b) || (op[0] == '>' && a > b) || (op.back() == '=' && a == b);
}

proto::Formula FormulaOf(const proto::Extent& extent) {
  proto::Formula formula = extent.formula();
  if (!extent.has_formula()) formula.set_number(extent.size());
  return formula;
}

// An integer, with its formula if it depends on the run-time dim.
struct Sized {
  Sized(int64_t number = 0) : value(number) {}  // NOLINT(google-explicit-constructor)
  int64_t value;
  std::shared_ptr<const proto::Formula> formula;
  bool bare_comparison = false;  // It has no brackets around it.
  bool truth = false;            // A comparison, or a logical or bitwise mix of them.

  proto::Extent AsExtent() const {
    proto::Extent extent;
    extent.set_size(value);
    if (formula) *extent.mutable_formula() = *formula;
    return extent;
  }
};

class IntegerParser {
 public:
  IntegerParser(Tokens& tokens, const Sizes& sizes, std::string_view run_time = "")
      : tokens_(tokens), sizes_(sizes), run_time_(run_time) {}

  Sized Choice() {
    const Tokens::Level level(tokens_);
    last_operator_ = "";
    Sized first = Binary(1);
    if (!tokens_.Take("?")) return first;
    const int64_t condition = Fixed(first, "?");
    Sized yes = Branch(condition != 0, [&] { return Choice(); });
    tokens_.Expect(":");
    Sized no = Branch(condition == 0, [&] { return Choice(); });
    return condition != 0 ? yes : no;
  }

 private:
  // A branch that is not taken has its names checked, but may divide by zero.
  template <typename Parse>
  Sized Branch(bool taken, const Parse& parse) {
    const bool was_live = std::exchange(live_, live_ && taken);
    Sized value = parse();
    live_ = was_live;
    return value;
  }

  int64_t Fixed(const Sized& operand, std::string_view op) const {
    if (operand.formula) {
      Fail("'{}' cannot take the run-time dim '{}'; + - * / %, cdiv, min and max can", op,
           run_time_);
    }
    return operand.value;
  }

  Sized Combine(const std::string& op, const Sized& a, const Sized& b) {
    constexpr int kMostOperators = 30;  // Protobuf refuses deeply nested messages.
    if (!live_) return 0;
    const Wide result = ApplyInC(op, a.value, b.value);
    if (result != static_cast<int64_t>(result))
      Fail("{} {} {} overflows 64 bits", a.value, op, b.value);
    Sized sized = static_cast<int64_t>(result);
    if (!a.formula && !b.formula) return sized;
    if (!IsAmong(op, " + - * / // % cdiv min max ")) Fixed(a.formula ? a : b, op);
    if (++operators_ > kMostOperators)
      Fail("more than {} operators take the run-time dim", kMostOperators);
    proto::Formula formula;
    formula.set_op(op == "//" ? "/" : op);
    *formula.add_operands() = FormulaOf(a.AsExtent());
    *formula.add_operands() = FormulaOf(b.AsExtent());
    sized.formula = std::make_shared<const proto::Formula>(std::move(formula));
    return sized;
  }

  // 2^n and n^4 are more likely meant as powers. a ^ 1 and a % 2 ^ 3 % 2 are not.
  void RefuseCaretForPower() const {
    const Token& next = tokens_.Peek();
    const bool exponent = last_operator_ == "^" && next.kind == Token::Kind::kNumber &&
                          !next.text.starts_with('0') && !next.Is("1") &&
                          !tokens_.Peek(1).Is("%") && !tokens_.Peek(1).Is("&");
    const bool base = (next.Is("2") || next.Is("10")) && tokens_.Peek(1).Is("^") &&
                      last_operator_ != "%" && last_operator_ != "&";
    if (base || exponent) {
      Fail("'^' is exclusive or; for a power write **, and for exclusive or write {} in hex",
           next.text);
    }
  }

  Sized Binary(int loosest) {
    RefuseCaretForPower();
    Sized left = Unary();
    for (int previous = 0; PrecedenceInC(tokens_.Peek()) >= loosest;) {
      const int level = PrecedenceInC(tokens_.Peek());
      if (level == previous && (level == kEqualityLevel || level == kOrderLevel)) {
        Fail("a chain of comparisons is ambiguous; join them with &&");
      }
      const std::string& op = tokens_.Next().text;
      last_operator_ = op;
      const bool decided = (level == 1 && left.value != 0) || (level == 2 && left.value == 0);
      const Sized right = Branch(!decided, [&] { return Binary(level + 1); });
      const bool bitwise = level >= kFirstBitwiseLevel && level < kEqualityLevel;
      const bool compares = level == kEqualityLevel || level == kOrderLevel;
      if (bitwise && left.truth != right.truth && (left.bare_comparison || right.bare_comparison)) {
        Fail(
            "'{0}' beside a comparison is read differently by C and Python; add brackets, as in "
            "(a {0} b) == 0",
            op);
      }
      const bool truth =
          compares || level < kFirstBitwiseLevel || (bitwise && left.truth && right.truth);
      left = Combine(op, left, right);
      left.bare_comparison = compares;
      left.truth = truth;
      previous = level;
    }
    return left;
  }

  Sized Unary() {
    const Tokens::Level level(tokens_);
    if (tokens_.Take("-")) return Combine("-", 0, Unary());
    if (tokens_.Take("+")) return Unary();
    if (tokens_.Take("~")) return ~Fixed(Unary(), "~");
    if (tokens_.Take("!")) {
      Sized negation = Fixed(Unary(), "!") == 0 ? 1 : 0;
      negation.truth = true;
      return negation;
    }
    if (tokens_.Take("not")) return Fixed(Binary(3), "not") == 0 ? 1 : 0;
    Sized base = Primary();
    if (!tokens_.Take("**")) return base;
    Fixed(base, "**");
    const int64_t exponent = Fixed(Unary(), "**");
    if (live_ && (exponent < 0 || exponent > 63)) Fail("an exponent must be from 0 to 63");
    Sized power = 1;
    for (int64_t i = 0; live_ && i < exponent; ++i) power = Combine("*", power, base);
    return power;
  }

  Sized Primary() {
    if (tokens_.Take("(")) {
      Sized value = Choice();
      tokens_.Expect(")");
      value.bare_comparison = false;
      return value;
    }
    if (tokens_.Peek().kind == Token::Kind::kNumber) return Literal(tokens_.Next());
    if (tokens_.Peek().kind != Token::Kind::kName) tokens_.Unexpected("an integer or a name");
    const std::string& name = tokens_.Next().text;
    if (tokens_.Take("(")) return Function(name);
    if (const auto found = sizes_.find(name); found != sizes_.end()) {
      Sized sized = found->second;
      if (name != run_time_) return sized;
      proto::Formula dim;
      dim.set_op("dim");
      sized.formula = std::make_shared<const proto::Formula>(std::move(dim));
      return sized;
    }
    if (IsAmong(name, " true True TRUE ")) return 1;
    if (IsAmong(name, " false False FALSE ")) return 0;
    Fail(Unknown("name", name, KeysOf(sizes_)));
  }

  static int64_t Literal(const Token& token) {
    if (const auto* integer = std::get_if<int64_t>(&token.number)) return *integer;
    const double real = std::get<double>(token.number);
    if (real != std::floor(real)) Fail("{} is not an integer", token.text);
    if (real >= 0x1p53) Fail("{} is too large", token.text);
    if (token.text.ends_with(".000") && real > 0 && real < 1000) {
      Fail("{} is ambiguous; write {} or {}_000", token.text, static_cast<int>(real),
           static_cast<int>(real));
    }
    return static_cast<int64_t>(real);
  }

  Sized Function(const std::string& name) {
    if (name != "cdiv" && name != "min" && name != "max") {
      Fail(Unknown("function", name, {"cdiv", "min", "max"}));
    }
    Sized value = Choice();
    tokens_.Expect(",");
    do {
      value = Combine(name, value, Choice());
    } while (name != "cdiv" && tokens_.Take(","));
    tokens_.Expect(")");
    return value;
  }

  Tokens& tokens_;
  const Sizes& sizes_;
  std::string_view run_time_;
  std::string_view last_operator_;
  bool live_ = true;
  int operators_ = 0;
};

}  // namespace

proto::Extent EvaluateExtent(std::string_view text, int line, const Sizes& sizes,
                             std::string_view run_time) {
  return AtLine(line, [&] {
    Tokens tokens(text, line);
    const Sized sized = IntegerParser(tokens, sizes, run_time).Choice();
    tokens.ExpectEnd();
    return sized.AsExtent();
  });
}

int64_t EvaluateInteger(std::string_view text, int line, const Sizes& sizes) {
  return EvaluateExtent(text, line, sizes, "").size();
}

int64_t EvaluateInteger(const Yaml& node, const Sizes& sizes) {
  return EvaluateInteger(node.AsText(), node.line, sizes);
}

std::optional<DType> DTypeFromAlias(std::string_view name) {
  static constexpr std::array<std::string_view, 7> kAliases = {" f64 fp64 float64 double ",
                                                               " f32 fp32 float32 float ",
                                                               " f16 fp16 float16 half ",
                                                               " bf16 bfloat16 ",
                                                               " i32 int32 int ",
                                                               " i64 int64 long ",
                                                               " bool "};
  for (std::string_view module : {"torch.", "numpy.", "np."}) {
    if (name.starts_with(module)) name.remove_prefix(module.size());
  }
  if (!rules::IsIdentifier(name)) return std::nullopt;
  const std::string word = ' ' + absl::AsciiStrToLower(std::string(name)) + ' ';
  for (size_t i = 0; i < kAliases.size(); ++i) {
    if (kAliases[i].find(word) != std::string_view::npos) return static_cast<DType>(i + 1);
  }
  return std::nullopt;
}

DType ParseElementType(std::string_view name, int line) {
  if (const auto dtype = DTypeFromAlias(name)) return *dtype;
  std::vector<std::string> valid = {"f32", "f64", "f16", "bf16", "i32", "i64", "bool"};
  if (name.size() > 5) valid.insert(valid.end(), {"float32", "float64", "float16", "bfloat16"});
  FailAt(line, Unknown("type", name, valid));
}

TensorType ParseTensorType(const Yaml& node, const Sizes& sizes, std::string_view run_time,
                           std::vector<proto::Extent>* extents) {
  const std::string_view text = node.AsText();
  const size_t bracket = text.find_first_of("[(");
  TensorType type{.dtype = ParseElementType(Trimmed(text.substr(0, bracket)), node.line)};
  if (bracket == std::string_view::npos) return type;
  Tokens tokens(text.substr(bracket), node.line);
  tokens.Expect("[");
  while (!tokens.Take("]")) {
    const Sized sized =
        AtLine(node.line, [&] { return IntegerParser(tokens, sizes, run_time).Choice(); });
    const int64_t size = sized.value;
    if (extents != nullptr) extents->push_back(sized.AsExtent());
    if (size < 1) {
      FailAt(node.line, "axis {} of {} has size {}; sizes must be at least 1", type.shape.size(),
             Quoted(text), size);
    }
    type.shape.push_back(size);
    if (!tokens.Peek().Is("]")) tokens.Expect(",");
  }
  tokens.ExpectEnd();
  if (!rules::Fits(type.shape, rules::kMaxStoredElements)) {
    FailAt(node.line, "{} is too large: the limits are 2^40 elements and {} axes",
           Quoted(type.ToString()), rules::kMaxRank);
  }
  return type;
}

Scalar EvaluateScalar(std::string_view text, int line, DType dtype, const Sizes& sizes) {
  if (!IsFloat(dtype)) {
    const Scalar value = EvaluateInteger(text, line, sizes);
    if (scalar::Cast(value, dtype) == value) return value;
    FailAt(line, "{} does not fit {}", std::get<int64_t>(value), DTypeName(dtype));
  }
  std::string spelt = absl::AsciiStrToLower(std::string(text));
  const bool is_word = IsAmong(spelt, " .inf -.inf +.inf .nan inf -inf +inf nan ");
  std::erase(spelt, '.');
  const double value = EvaluateReal(is_word ? spelt : text, line, sizes);
  if (std::isfinite(value) && !std::isfinite(ScalarAs<double>(scalar::Cast(value, dtype)))) {
    FailAt(line, "{} does not fit {}", value, DTypeName(dtype));
  }
  return value;
}

void CheckIdentifier(const std::string& name, std::string_view what, int line) {
  if (!rules::IsIdentifier(name) || name.size() > 100) {
    FailAt(line,
           "the {} name {} must be up to 100 ASCII letters, digits and _, with no digit first",
           what, Quoted(name));
  }
  for (std::string_view word :
       {"SM_COUNT", "None", "True", "False", "and", "or", "not", "if", "else"}) {
    if (name == word) FailAt(line, "'{}' is reserved; give the {} another name", name, what);
  }
}

void CheckFormat(const Yaml& root) {
  const Yaml* format = root.Find("format");
  if (format != nullptr && format->AsText() != "1") {
    FailAt(format->line, "this version does not support format {}; it reads format 1",
           Quoted(format->text));
  }
}

}  // namespace landrace::front
