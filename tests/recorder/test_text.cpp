// Text operations, and how Python's structure is read from a recording of format 1.
#include <QtTest/QTest>
#include <random>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"
#include "recorder/replay/problems.h"

using namespace unspool;

namespace {

constexpr std::string_view source = R"(class Model:
    @decorated(
        "for x in y:")
    async def forward(self, x):
        try:  # try: (
            for item in (1,
  2):
                text = """
while this is no code:
"""
                work(item)
        except ValueError:
            with a as b, \
                 c:
                def inner(): pass
        return x
)";

std::string around(int line) {
    std::string found;
    for (const auto& each : FileOutline(outlineByIndentation(source)).around(line))
        found += each.keyword + std::to_string(each.line) + " ";
    return found;
}

}  // namespace

class TestText : public QObject {
    Q_OBJECT

private slots:
    void stringsBracketsAndCommentsHideNoStatementAndInventNone() {
        QCOMPARE(around(11), "for6 try5 ");
        QCOMPARE(around(7), "for6 try5 ");
        QCOMPARE(around(14), "with13 try5 ");
        QCOMPARE(around(15), "");
        QCOMPARE(around(16), "");
    }

    void definitionsHaveQualifiedNamesAndExtents() {
        const auto all = outlineByIndentation(source);
        QCOMPARE(all.size(), 6U);
        QCOMPARE(std::tuple(all[1].name, all[1].line, all[1].header_end, all[1].last_line),
                 std::tuple("Model.forward", 2, 4, 16));
        QCOMPARE(all[5].name, "Model.forward.inner");
        QCOMPARE(outlineByIndentation("with torch.no_grad(), open(a, b) as file, lock:\n    pass")[0].name,
                 "no_grad,open,lock");
    }

    void anyBytesBecomeOneHarmlessLineOfValidText() {
        std::mt19937 random(1);
        for (int round = 0; round < 2000; ++round) {
            std::string bytes;
            for (auto count = random() % 12; count > 0; --count)
                bytes += random() % 3 == 0 ? "é" : std::string(1, static_cast<char>(random()));
            const auto line = oneLine(bytes);
            const auto decoded = QString::fromStdString(line);
            QCOMPARE(decoded.toStdString(), line);
            QVERIFY(std::ranges::none_of(decoded, [](QChar each) { return each.category() == QChar::Other_Control; }));
            QCOMPARE(oneLine(line), line);
            const auto start = cut(line, random() % 12, "");
            QVERIFY(line.starts_with(start) && oneLine(start) == start);
        }
    }

    void addressesAndGeneratedNumbersAreAccidents() {
        QCOMPARE(withoutAccidents("<f at 0x7f12> __resume_at_12_3 layer2 140213123123 7"),
                 "<f at #> __resume_at__ layer2 # 7");
    }
};

QTEST_APPLESS_MAIN(TestText)
#include "test_text.moc"
