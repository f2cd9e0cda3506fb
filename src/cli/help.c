#include "help.h"

#include <string.h>

enum { USAGE_COLUMN = 43, HELP_COLUMN = 27 };

static const char FILES[] = "FILE is a kernel file, a graph file, a result of tune, or - for standard input.";
static const char STATUSES[] = "0 done, 1 the answer is no, 2 bad input or usage, 3 something is missing.";

static void print_form(FILE *out, const Command *command, const char *label) {
    int width = fprintf(out, "%-7stwillc %s%s%s", label, command->word, *command->word ? " " : "",
                        command->arguments);
    fprintf(out, "%*s%s\n", USAGE_COLUMN - width, "", command->help);
}

void print_usage(FILE *out) {
    for (const Command *command = COMMANDS; command->word; command++)
        print_form(out, command, command == COMMANDS ? "usage:" : "");
}

static const char *separator(const TwillOption *option) {
    if (!option->value)
        return "";
    return strchr(option->value, '=') ? " " : "=";
}

// Those that one of the commands in `set` takes, and none in `except`.
static void print_options(const char *heading, const char *word, int set, int except) {
    const TwillOption *option;
    for (int i = 0, count = 0; (option = twill_option(i)); i++) {
        if (!(option->commands & set) || option->commands & except)
            continue;
        if (!count++)
            printf("\n%s%s:\n", heading, word);
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s%s%s", option->name, separator(option), option->value ? option->value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}

void print_help(const Command *command) {
    if (command) {
        print_form(stdout, command, "usage:");
        print_options("Options", "", command->set, 0);
        return;
    }
    print_usage(stdout);
    printf("\n%s\n", FILES);
    int listed = 0;
    for (command = COMMANDS; command->word; listed |= command++->set)
        print_options(*command->word ? "More for " : "Options", command->word, command->set, listed);
    printf("\n  -h, %-21s%s\n", "--help[=KIND]", "after a command, just its options; KIND is man or bash");
    printf("      --version\n\nExit status: %s\n", STATUSES);
}

static void print_roff(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    for (; *text; text++)
        printf("%s%c", *text == '-' ? "\\" : "", *text);
    fputs(after, stdout);
}

static void print_man_option(const TwillOption *option) {
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    print_roff("\\fB\\-\\-", option->name, "\\fR");
    fputs(separator(option), stdout);
    if (option->value)
        print_roff("\\fI", option->value, "\\fR");
    print_roff("\n", option->help, "\n");
    const char *before = "[";
    for (const Command *command = COMMANDS; command->word; command++) {
        if (option->commands & command->set) {
            printf("%s%s", before, *command->word ? command->word : "compiling");
            before = ", ";
        }
    }
    puts("]");
}

void print_man_page(void) {
    printf(".TH TWILLC 1 \"\" \"Twill %s\"\n.ad l\n.nh\n", twill_version());
    puts(
        ".SH NAME\ntwillc \\- compile a loop into a pipelined, warp\\-specialised CUDA kernel\n.SH SYNOPSIS");
    for (const Command *command = COMMANDS; command->word; command++) {
        printf(".TP\n\\fBtwillc%s%s\\fR", *command->word ? " " : "", command->word);
        print_roff(" ", command->arguments, "\n");
        print_roff("", command->help, "\n");
    }
    puts(".SH DESCRIPTION\nTwill reads a tiled loop in YAML, finds its software pipeline and the work "
         "of each warp\n"
         "group together, and writes the kernel. With no GPU, an emulator runs and checks it.");
    print_roff("", FILES, "\n");
    puts(".PP\nThe first Ctrl\\-C ends a search with the best that it has, and the second kills.\n"
         ".SH OPTIONS\nThe commands that take an option follow it in brackets.");
    for (int i = 0; twill_option(i); i++)
        print_man_option(twill_option(i));
    puts(".TP\n\\fB\\-h\\fR, \\fB\\-\\-help\\fR[=\\fIKIND\\fR]\nprint the options; KIND is man for this "
         "page, or bash for the completion\n"
         ".TP\n\\fB\\-\\-version\\fR\nprint the version");
    puts(".SH ENVIRONMENT\n.TP\n.B TWILL_NVRTC\nlibnvrtc, or its folder\n"
         ".TP\n.B TWILL_NVJITLINK\nlibnvJitLink, or its folder\n"
         ".TP\n.B CUDA_HOME\nthe toolkit in which to look for them otherwise");
    printf(".SH EXIT STATUS\n%s\n", STATUSES);
    puts(".SH EXAMPLES\n.nf\ntwillc attention.yaml \\-D BN=64 \\-o attention.cu\ntwillc run attention.yaml "
         "\\-\\-out O=o.npy\n.fi\n"
         ".SH SEE ALSO\nThe manual in share/doc/twill, under the prefix of this program.");
}

static void print_bash_options(const Command *command) {
    const TwillOption *option;
    printf("    %s) words='--help%s", *command->word ? command->word : "*",
           *command->word ? "" : " --version");
    for (int i = 0; (option = twill_option(i)); i++)
        if (option->commands & command->set)
            printf(" --%s", option->name);
    puts("' ;;");
}

static void print_bash_values(const TwillOption *option) {
    const char *choice;
    printf("    --%s", option->name);
    if (option->letter)
        printf(" | -%c", option->letter);
    printf(") words='");
    for (int i = 0; (choice = twill_option_choice(option->name, i)); i++)
        printf("%s%s", i ? " " : "", choice);
    puts("' ;;");
}

// Bash makes three words of `--emit=svg`. Where nothing is offered, it offers files.
void print_bash_completion(void) {
    printf("# Completion for twillc in bash.\n_twillc() {\n"
           "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command word "
           "words\n"
           "    local commands='");
    for (const Command *command = COMMANDS + 1; command->word; command++)
        printf("%s%s", command->word, command[1].word ? " " : "'\n");
    puts("    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $current == = ]] && current=\n"
         "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD - 1}\"; do\n"
         "        [[ -z $command && \" $commands \" == *\" $word \"* ]] && command=$word\n"
         "    done\n"
         "    case $command in");
    for (const Command *command = COMMANDS + 1; command->word; command++)
        print_bash_options(command);
    print_bash_options(COMMANDS);
    puts("    esac\n    [[ $current == -* ]] || words=\n    case $previous in");
    for (int i = 0; twill_option(i); i++)
        if (twill_option(i)->value)
            print_bash_values(twill_option(i));
    puts("    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "    if ((COMP_CWORD == 1)) && [[ $current != -* ]]; then\n"
         "        compopt -o filenames 2>/dev/null\n"
         "        mapfile -t COMPREPLY < <(compgen -f -W \"$commands\" -- \"$current\")\n"
         "    fi\n"
         "}\ncomplete -o default -F _twillc twillc");
}
