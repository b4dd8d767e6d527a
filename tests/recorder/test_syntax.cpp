#include <QtTest>
#include <random>

#include "recorder/diagnosis/facts/syntax.h"
#include "recorder/format/text.h"

using namespace unspool;

namespace {

// Not a raw string, which moc cannot read.
constexpr std::string_view sample =
    "import torch.nn.functional as F\n"
    "from torch import arange as count\n"
    "\n"
    "@decorated(1)\n"
    "async def step(x: \"Tensor\", /, *rest, range=None, **options) -> int:\n"
    "    \"\"\"A docstring with an # and a ' in it.\"\"\"\n"
    "    label = f\"é {x.item():>{width}.2f} {{not a field}}\"  # a comment (\n"
    "    if (y := x[1:, ::2]) is not None and not -x ** 2 > 1e-3: return F.pad(\n"
    "        y, pad=(0, 1)), range(3)\n"
    "    elif x in {1: 2, **options}:\n"
    "        pass\n"
    "    match x:\n"
    "        case 1:\n"
    "            count(x)\n"
    "    return [each for each in rest if each] if x else lambda a=1: a\n"
    "\n"
    "for _ in range(2): print(_); continue";

std::vector<std::string> linesOf(std::string_view text) {
    const auto lines = split(text, '\n');
    return {lines.begin(), lines.end()};
}

}  // namespace

class TestSyntax : public QObject {
    Q_OBJECT

private slots:
    void callsHaveTheirTextAndWhatTheyResolveTo() {
        const SyntaxTree tree(linesOf(sample));
        QStringList found;
        for (const auto* each : tree.root().all()) {
            if (each->is(Syntax::call))
                found << QString::fromStdString(tree.textOf(each->span) + " = " + tree.resolved(*each));
        }
        QCOMPARE(found,
                 QStringList({"decorated(1) = decorated",
                              "x.item() = ", "F.pad(\n        y, pad=(0, 1)) = torch.nn.functional.pad",
                              "range(3) = ", "count(x) = torch.arange", "range(2) = range", "print(_) = print"}));
    }

    void aLineHasItsStatement() {
        const SyntaxTree tree(linesOf(sample));
        QVERIFY(tree.statementAt(8)->is(Syntax::if_, "if") && tree.statementAt(10)->is(Syntax::if_, "elif"));
        QVERIFY(tree.statementAt(9)->is(Syntax::return_) && tree.statementAt(4)->is(Syntax::function, "step"));
        QVERIFY(tree.statementAt(3) == nullptr && tree.statementAt(99) == nullptr);
    }

    void anyTextHasATreeWhosePartsNest() {
        std::mt19937 random(1);  // NOLINT: the same texts in every run
        std::vector<std::string> texts{std::string(100'000, '('), std::string(100'000, '-'), "f'{f'{f'{"};
        for (int round = 0; round < 1000; ++round) {
            auto& text = texts.emplace_back(sample);
            for (int edit = 0; edit < 4; ++edit) text[random() % text.size()] = sample[random() % sample.size()];
        }
        for (const auto& text : texts) {
            const SyntaxTree tree(linesOf(text));
            for (const auto* each : tree.root().all()) {
                QVERIFY(each == &tree.root() || each->parent->span.start() <= each->span.start());
                QVERIFY(tree.textOf(each->span).size() <= text.size() + 1 &&
                        tree.resolved(*each).size() <= text.size());
            }
        }
    }
};

QTEST_GUILESS_MAIN(TestSyntax)
#include "test_syntax.moc"
