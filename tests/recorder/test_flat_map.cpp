// The engines' hash tables, against the standard library's map under random edits.
#include <QtTest/QTest>
#include <map>
#include <random>

#include "recorder/format/flat_map.h"

using namespace unspool;

class TestFlatMap : public QObject {
    Q_OBJECT

    using Expected = std::map<std::uint64_t, int>;

    template <class Map>
    static Expected contentsOf(const Map& map) {
        Expected contents;
        map.each([&](std::uint64_t key, int value) { contents[key] = value; });
        return contents;
    }

private slots:
    // Few keys keep the table small, so that searches and erasures wrap round its end.
    void itHoldsWhatAMapHolds() {
        for (unsigned seed = 0; seed < 200; ++seed) {
            std::mt19937_64 random(seed);
            std::vector<std::uint64_t> keys(seed % 2 == 0 ? 8 : 100);
            for (auto& key : keys) key = random() | 1U;
            FlatMap<std::uint64_t, int> map;
            Expected expected;
            for (int edit = 1; edit <= 300; ++edit) {
                const auto key = keys[random() % keys.size()];
                if (random() % 3 == 0) {
                    map.erase(key);
                    expected.erase(key);
                } else {
                    map[key] = expected[key] = edit;
                }
                QCOMPARE(map.size(), expected.size());
                for (const auto each : keys) QCOMPARE(map.contains(each), expected.contains(each));
            }
            QVERIFY(contentsOf(map) == expected);
        }
    }

    void aStableValueStaysWhereItIsAndAReusedPlaceIsBlank() {
        StableMap<std::uint64_t, int> map;
        const int* first = &(map[1] = 7);
        for (std::uint64_t key = 2; key < 1000; ++key) map[key] = 9;
        for (std::uint64_t key = 2; key < 1000; ++key) map.erase(key);
        QCOMPARE(map[5000], 0);
        QVERIFY(map.find(1) == first);
        QVERIFY(contentsOf(map) == (Expected{{1, 7}, {5000, 0}}));
    }
};

QTEST_APPLESS_MAIN(TestFlatMap)
#include "test_flat_map.moc"
