// twillc: the command line over twill.h.
#include "help.h"

#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// getopt's code for a library option with no letter is LONG_OPTION plus its index.
enum { MOST_OPTIONS = 128, VERSION_OPTION = 256, LONG_OPTION };

static TwillStatus misuse(const char *problem, const char *word) {
    fprintf(stderr, "error: %s%s\n", problem, word);
    print_usage(stderr);
    fputs("See twillc --help.\n", stderr);
    return TWILL_BAD_INPUT;
}

static int code_of(int index) {
    return twill_option(index)->letter ? twill_option(index)->letter : LONG_OPTION + index;
}

static void declare_options(struct option *names, char *letters) {
    const TwillOption *option;
    int count = 0;
    letters = stpcpy(letters, ":h");
    for (; count < MOST_OPTIONS && (option = twill_option(count)); count++) {
        names[count] = (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                                       code_of(count)};
        if (option->letter)
            letters += sprintf(letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    names[count] = (struct option){"help", optional_argument, NULL, 'h'};
    names[count + 1] = (struct option){"version", no_argument, NULL, VERSION_OPTION};
}

// `word` is the argument that getopt last read.
static TwillStatus take_option(Twill *twill, int code, char *word) {
    for (int i = 0; twill_option(i); i++)
        if (code == code_of(i))
            return twill_set(twill, twill_option(i)->name, optarg);
    if (code == ':')
        return misuse("a value must follow ", word);
    if (optopt >= VERSION_OPTION)
        return misuse("no value may follow the option in ", word);
    if (optopt)
        return misuse("there is no option ", (char[]){'-', (char)optopt, '\0'});
    word[strcspn(word, "=")] = '\0';
    return twill_set(twill, word + strspn(word, "-"), NULL); // fails, and names the nearest option
}

// getopt takes any prefix of a long option, which a later option could make ambiguous.
static bool is_abbreviated(char **argv, const struct option *named) {
    const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
    return strcspn(word + 2, "=") < strlen(named->name);
}

static TwillStatus perform(Twill *twill, int count, const char *const *words) {
    if (!count)
        return misuse("no file was given", "");
    const Command *command = command_named(words[0]);
    if (!command)
        return count == 1 ? COMMANDS->perform(twill, words, 1)
                          : misuse("expected one file, or a command in place of ", words[0]);
    count--;
    return count < command->least || count > command->most ? misuse(command->misuse, "")
                                                           : command->perform(twill, words + 1, count);
}

static TwillStatus help(const char *kind, const Command *command) {
    if (!kind)
        print_help(command);
    else if (!strcmp(kind, "man"))
        print_man_page();
    else if (!strcmp(kind, "bash"))
        print_bash_completion();
    else
        return misuse("--help takes man or bash, not ", kind);
    return TWILL_OK;
}

static TwillStatus obey(Twill *twill, int argc, char **argv) {
    struct option names[MOST_OPTIONS + 3] = {0};
    char letters[2 * MOST_OPTIONS + 3];
    declare_options(names, letters);
    const Command *first = argc > 1 ? command_named(argv[1]) : NULL; // before getopt reorders the words
    bool lists_passes = false;                                       // which takes no file
    for (int code, index = -1; (code = getopt_long(argc, argv, letters, names, &index)) != -1; index = -1) {
        if (index >= 0 && is_abbreviated(argv, &names[index]))
            return misuse("an option's name must be written in full: --", names[index].name);
        if (code == 'h')
            return help(optarg, first);
        if (code == VERSION_OPTION) {
            printf("twillc %s\n", twill_version());
            return TWILL_OK;
        }
        if (index >= 0 && !strcmp(names[index].name, "dump"))
            lists_passes = !strcmp(optarg, "list");
        TwillStatus status = take_option(twill, code, argv[optind - 1]);
        if (status != TWILL_OK)
            return status;
    }
    if (lists_passes && optind == argc)
        return twill_compile(twill, "-");
    return perform(twill, argc - optind, (const char *const *)argv + optind);
}

// Long work shows how far it is, on a line that is wiped at the end. A signal handler takes no context.
enum { QUIET_SECONDS = 2 };
static char progress_line[128];
static volatile sig_atomic_t showing;

// The work may be deep in a long step by now, so its last word is shown at once.
static void start_showing(int number) {
    (void)number;
    showing = write(STDERR_FILENO, progress_line, strlen(progress_line)) >= 0;
}

static void show_progress(void *context, const char *doing, double fraction) {
    (void)context;
    if (fraction >= 0)
        snprintf(progress_line, sizeof progress_line, "\r%.72s: %3.0f%%\033[K", doing, 100 * fraction);
    else
        snprintf(progress_line, sizeof progress_line, "\r%.72s\033[K", doing);
    if (showing)
        fputs(progress_line, stderr);
}

static Twill *interruptible;

static void interrupt(int number) {
    (void)number;
    twill_cancel(interruptible);
}

int main(int argc, char **argv) {
    // A search frees and refills arenas of some megabytes, so their pages are kept.
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);

    Twill *twill = twill_new();
    if (!twill) {
        fputs("error: out of memory\n", stderr);
        return TWILL_MISSING;
    }

    interruptible = twill;
    struct sigaction inherited; // a shell has its background jobs ignore Ctrl-C
    if (!sigaction(SIGINT, NULL, &inherited) && inherited.sa_handler != SIG_IGN)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESETHAND}, NULL);
    if (isatty(STDERR_FILENO)) {
        twill_on_progress(twill, show_progress, NULL);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = start_showing, .sa_flags = SA_RESTART}, NULL);
        alarm(QUIET_SECONDS);
    }
    TwillStatus status = obey(twill, argc, argv);
    sigaction(SIGINT, &inherited, NULL);
    alarm(0);
    if (showing && *progress_line)
        fputs("\r\033[K", stderr);
    size_t size;
    const char *output = twill_output(twill, &size);
    fputs(twill_summary(twill), stderr);
    if (fwrite(output, 1, size, stdout) != size || fflush(stdout)) {
        fprintf(stderr, "error: cannot write to standard output: %s\n", strerror(errno));
        status = TWILL_BAD_INPUT;
    }
    fputs(twill_error(twill), stderr);
    twill_free(twill);
    return (int)status;
}
