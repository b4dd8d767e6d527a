// The window's own program. `unspool view` checks the arguments, and starts it.
#include <QApplication>
#include <QBuffer>
#include <QCommandLineParser>
#include <QThread>
#include <QThreadPool>
#include <span>

#include "recorder/export/output.h"
#include "recorder/format/log.h"
#include "ui/models/strings.h"
#include "ui/widgets/main_window.h"

namespace {

using namespace unspool;

/// Until the panes have filled, and the graph is laid out.
void settle(const ui::MainWindow& window) {
    for (int quiet_turns = 0; quiet_turns < 8;) {
        QApplication::processEvents();
        QThread::msleep(2);
        quiet_turns = window.busy() ? 0 : quiet_turns + 1;
    }
}

void saveScreenshot(ui::MainWindow& window, const QString& path, Replace replace) {
    if (!window.failure().isEmpty()) throw Error(window.failure().toStdString());
    QBuffer picture;
    if (!window.grab().save(&picture, "PNG")) throw Error("cannot make a picture of the window");
    writeWhole(ui::toPath(path), stamped(picture.data().toStdString(), Remark::png), replace);
}

int run(const QCommandLineParser& arguments) {
    const auto files = arguments.positionalArguments();
    const bool screenshot = arguments.isSet("screenshot");
    ui::MainWindow window(!screenshot);
    window.setSourceFolder(arguments.value("source"));
    if (files.size() == 1) window.open(files[0], arguments.value("rank"));
    if (files.size() == 2) window.compare(files[0], files[1]);
    if (screenshot) window.resize(1366, 768);
    window.show();
    if (arguments.isSet("step") && window.active() != nullptr) {
        if (files.size() == 2) settle(window);
        auto& cursor = window.active()->cursor();
        cursor.goTo(stepNamed(cursor.recording(), arguments.value("step").toStdString()));
    }
    if (!screenshot) return QApplication::exec();
    settle(window);
    saveScreenshot(window, arguments.value("screenshot"), replaceAnyIf(arguments.isSet("force")));
    return 0;
}

}  // namespace

int main(int count, char** words) {
    for (const std::string_view each : std::span(words, static_cast<std::size_t>(count))) {
        if (each == "--probe") return 0;
        if (each.starts_with("--screenshot")) qputenv("QT_QPA_PLATFORM", "offscreen");
    }
    qInstallMessageHandler([](QtMsgType type, const QMessageLogContext&, const QString& message) {
        // Qt's last words are the same whatever went wrong. Its first warning has the cause.
        static const auto first = message.toStdString();
        if (type != QtFatalMsg) return logDebug(message.toStdString());
        const auto cause = QGuiApplication::allWindows().isEmpty() ? first : message.toStdString();
        tellUser("the window cannot start: " + std::string(firstLine(cause)));
        std::_Exit(2);
    });
    const QApplication application(count, words);
    QApplication::setOrganizationName("unspool");
    QApplication::setApplicationName("unspool");
    QCommandLineParser arguments;
    for (const auto* name : {"step", "rank", "screenshot", "source"}) arguments.addOption({name, name, name});
    arguments.addOption(QCommandLineOption("force"));
    arguments.process(application);
    int status = 2;
    try {
        status = run(arguments);
    } catch (const std::exception& error) {
        tellUser(error.what());
    }
    QThreadPool::globalInstance()->waitForDone();
    return status;
}
