#include "profile/kernel_layout.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define PERF_KERNEL "[kernel.kallsyms]"
#define INSTALLED_MAP "System.map-" /* The kernel's release follows. */
#define LEAST_PAGE 4096
/* Where perf does not know the kernel's end, it gives the first module's start or no end at all. */
#define LARGEST_KERNEL (128u << 20)

/* perf gives "[snd_usb]", or a path such as /lib/modules/.../snd-usb.ko.xz. */
static const char *module_called(struct pool *pool, const char *path)
{
	char *name = string_copy(*path == '[' ? path + 1 : path_name(path));

	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';

	const char *kept = pool_intern(pool, name);

	free(name);
	return kept;
}

void kernel_layout_map(struct kernel_layout *layout, struct pool *pool, const char *path,
		       uint64_t start, uint64_t size, uint64_t offset)
{
	/* It has zeros if the kernel hid its addresses from perf. */
	if (!start)
		return;
	if (starts_with(path, PERF_KERNEL)) {
		layout->reference = offset ? pool_intern(pool, path + strlen(PERF_KERNEL)) : NULL;
		layout->reference_address = offset;
		layout->text_end = size < LARGEST_KERNEL ? start + size : 0;
	} else if ((*path == '[' || strstr(path, ".ko")) &&
		   layout->modules.count < KERNEL_MAX_MODULES) {
		*PUSH(layout->modules) =
			(struct kernel_region){ start, size, module_called(pool, path) };
	}
}

static bool find_slide(struct kernel_layout *layout, const struct kernel_file *file,
		       struct error *why)
{
	const uint64_t here = layout->reference_address;
	const uint64_t there = strcmp(layout->reference, "_text") == 0    ? file->text
			       : strcmp(layout->reference, "_stext") == 0 ? file->stext
									  : 0;

	if (!there)
		return fail(why, "it lacks %s, by which perf placed the kernel", layout->reference);
	layout->slide = here - there;
	/* Only 64-bit kernels choose their address at random, and then by whole pages. */
	if (layout->slide && (MIN(here, there) <= UINT32_MAX || layout->slide % LEAST_PAGE))
		return fail(why, "it has %s at 0x%" PRIx64 ", and the recording at 0x%" PRIx64,
			    layout->reference, there, here);

	/* perf's mapping ends at the one or, in later versions, at the other. */
	const uint64_t end = layout->text_end - layout->slide;

	if (layout->text_end && file->etext && end != file->etext && end != file->edata)
		return fail(why,
			    "its code takes %" PRIu64 " bytes, and the recording's kernel %" PRIu64,
			    file->etext - there, layout->text_end - here);
	return true;
}

bool kernel_layout_fit(struct kernel_layout *layout, const struct kernel_file *file,
		       const char *release, struct error *why)
{
	const char *name = path_name(file->path);
	const char *installed_as =
		starts_with(name, INSTALLED_MAP) ? name + strlen(INSTALLED_MAP) : "";

	if (release && isdigit((unsigned char)*installed_as) && strchr(installed_as, '.') &&
	    !starts_with(installed_as, release) && !starts_with(release, installed_as))
		return fail(why, "its name says %s, and the recording is of %s", installed_as,
			    release);
	if (layout->reference && !find_slide(layout, file, why))
		return false;
	layout->file = file;
	layout->has_moved_modules = layout->slide;
	EACH (region, layout->modules) {
		const uint64_t first = kernel_file_module_start(file, region->module);

		layout->has_moved_modules |= first && first - region->start >= region->size;
	}
	return true;
}

/* Since Linux 6.4 a module's size includes data that lies elsewhere, so regions can overlap. */
const struct kernel_region *kernel_layout_module(const struct kernel_layout *layout,
						 uint64_t address)
{
	const struct kernel_region *nearest = NULL;

	EACH (region, layout->modules)
		if (address - region->start < region->size &&
		    (!nearest || region->start >= nearest->start))
			nearest = region;
	return nearest;
}

/* Whether the file has the module where the recording does. Modules move at each boot and load. */
static bool is_in_place(const struct kernel_layout *layout, const struct kernel_region *region)
{
	const uint64_t offset =
		kernel_file_module_start(layout->file, region->module) - region->start;

	/* On arm64, stubs with no symbols come first, and may take more than a page. */
	return offset < LEAST_PAGE ||
	       (offset < region->size && region->start > UINT32_MAX && !layout->has_moved_modules);
}

bool kernel_layout_find(const struct kernel_layout *layout, uint64_t address,
			struct kernel_function *found)
{
	if (!layout->file)
		return false;

	const struct kernel_function *function =
		kernel_file_find(layout->file, address - layout->slide);

	if (function && !*function->module) {
		*found = *function;
		found->start += layout->slide;
		found->end += layout->slide;
		return true;
	}

	const struct kernel_region *region = kernel_layout_module(layout, address);

	function = kernel_file_find(layout->file, address);
	if (!function || !*function->module)
		return false;
	*found = *function;
	/* A module that perf did not list was loaded later, and the file may be from later still.
	 */
	return region ? strcmp(region->module, function->module) == 0 && is_in_place(layout, region)
		      : !layout->has_moved_modules;
}

void kernel_layout_deinit(struct kernel_layout *layout)
{
	RELEASE(layout->modules);
}
