// The YAML file that says how a cubin is launched (docs/replay.md).
#ifndef TWILL_REPLAY_LAUNCH_FILE_H
#define TWILL_REPLAY_LAUNCH_FILE_H

#include "base/yaml.h"
#include "replay/replay.h"

bool launch_file_entry(Diag *diag, const YamlNode *root, const char **entry); // NULL if it names none
bool launch_file_read(Diag *diag, const YamlNode *root, const SassKernel *kernel, int places,
                      ReplayLaunch *launch);

#endif
