#include "core/output_name.h"

#include "core/text.h"

void output_name_init(struct output_name *name, const char *given, bool add_pid)
{
	long size = *given == '/' ? 0 : sys(getcwd, name->path, sizeof(name->path));

	name->add_pid = add_pid;
	name->name_at = size > 0 && *name->path == '/' ? (size_t)size : 0;
	if (name->name_at + text_length(given) >= sizeof(name->path))
		name->name_at = 0;
	if (name->name_at)
		name->path[name->name_at - 1] = '/';
	text_format(name->path + name->name_at, sizeof(name->path) - name->name_at, "%s", given);
}
