// A SQLite connection that speaks in rows and typed ids.
#pragma once

#include <any>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "recorder/format/wire.h"

struct sqlite3;
struct sqlite3_stmt;

namespace unspool {

class Statement {
public:
    Statement(sqlite3* connection, std::string_view sql);

    /// Text is bound by reference, and must live until `reset`.
    void bind(int position, const Field& field);
    /// Moves to the next row of the result, if there is one.
    bool next();
    void reset() noexcept;

    template <class T>
    T read(int& column) {
        T value{};
        if constexpr (requires { value.fields(); }) {
            std::apply([&](auto&... members) { (readInto(column++, members), ...); }, value.fields());
        } else {
            readInto(column++, value);
        }
        return value;
    }

private:
    template <class T>
    void readInto(int column, T& value) {
        if constexpr (std::is_same_v<T, Packed>) {
            value.text = unpacked(column);
        } else if constexpr (Worded<T> || std::is_same_v<T, std::string>) {
            fromField({Field::Type::text, 0, bytes(column)}, value);
        } else {
            fromField({Field::Type::integer, integer(column), {}}, value);
        }
    }
    std::int64_t integer(int column);
    std::string_view bytes(int column);
    std::string unpacked(int column);

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// Used by one thread at a time.
class Database {
public:
    enum class Access {
        read,
        write,
        write_unlocked,  // the caller keeps readers away while it commits
    };
    /// Is given the bytes of each argument. What it returns is a blob.
    using Function = std::function<std::string(const std::vector<std::string_view>&)>;

    /// Is given a pointer to each row that is read, and may change the row.
    using Filter = std::function<void(const std::any& row)>;

    /// The file must exist. Nothing that it defines (triggers, views, functions in its schema) will run.
    /// On a file system that has no locks, it is opened without them.
    Database(const std::filesystem::path& path, Access access);
    /// An empty database in memory.
    Database();

    void execute(const char* sql);
    /// Undoes the open transaction, unless the error that calls for it already has.
    void rollBack() noexcept;
    Statement prepare(std::string_view sql) const { return {connection_.get(), sql}; }
    void defineFunction(const char* name, int arguments, Function function);
    std::int64_t lastInsertedId() const;

    /// Makes queries throw `Cancelled` once `should_stop` says so.
    void stopWhen(std::function<bool()> should_stop);

    void filterRows(Filter filter) { filter_ = std::move(filter); }
    template <class T>
    T filtered(T row) const {
        if constexpr (requires { T::table; }) {
            if (filter_) filter_(&row);
        }
        return row;
    }

    /// Calls `visit` with each result, a row or a single column, until it returns false.
    template <class T, class Visit, class... Parameters>
    void each(const std::string& sql, const Visit& visit, const Parameters&... parameters) const {
        Lease lease(*this, sql);
        int position = 0;
        (lease.statement->bind(++position, parameter(parameters)), ...);
        static_cast<void>(position);
        while (lease.statement->next()) {
            int column = 0;
            if (!visit(filtered(lease.statement->template read<T>(column)))) break;
        }
    }

    template <class T, class... Parameters>
    std::vector<T> all(const std::string& sql, const Parameters&... parameters) const {
        std::vector<T> results;
        const auto keep = [&](T result) {
            results.push_back(std::move(result));
            return true;
        };
        each<T>(sql, keep, parameters...);
        return results;
    }

    template <class T, class... Parameters>
    std::optional<T> first(const std::string& sql, const Parameters&... parameters) const {
        std::optional<T> found;
        const auto keep = [&](T result) {
            found = std::move(result);
            return false;
        };
        each<T>(sql, keep, parameters...);
        return found;
    }

    template <class... Parameters>
    void run(const std::string& sql, const Parameters&... parameters) {
        all<int>(sql, parameters...);
    }

private:
    /// Takes a statement out of the cache for one query, so that a visitor may run the same query again.
    struct Lease {
        Lease(const Database& database, const std::string& sql);
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();
        std::unique_ptr<Statement>& home;
        std::unique_ptr<Statement> statement;
    };

    /// In a comparison, an id that is not given is zero rather than null.
    template <class T>
    static Field parameter(const T& value) {
        if constexpr (Id<T>) {
            return toField(raw(value));
        } else {
            return toField(value);
        }
    }

    Database(const char* name, int flags, const char* file_system);

    std::unique_ptr<std::function<bool()>> should_stop_;
    Filter filter_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    mutable std::unordered_map<std::string, std::unique_ptr<Statement>> statements_;
};

/// The user stopped a long query.
class Cancelled : public Error {
public:
    Cancelled() : Error("cancelled") {}
};

}  // namespace unspool
