// Text operations, and the reading of Python's structure.
#include <QtTest/QTest>
#include <random>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"
#include "recorder/replay/definitions.h"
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
    for (const auto& each : enclosingStatements(source, line)) found += each.keyword + std::to_string(each.line) + " ";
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
        const auto lines = split(source, '\n');
        const auto all = definitionsIn({lines.begin(), lines.end()});
        QCOMPARE(all.size(), 2U);
        QCOMPARE(all[0].qualname, "Model.forward");
        QCOMPARE(std::tuple(all[0].first_line, all[0].line, all[0].last_line), std::tuple(2, 4, 16));
        QCOMPARE(all[1].qualname, "Model.forward.inner");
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
