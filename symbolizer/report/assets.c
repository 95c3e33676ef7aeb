#include "report/assets.h"

#define BEGIN(name) ".globl " #name "\n" #name ":\n"
#define FILE_NAMED(name) ".incbin \"symbolizer/report/assets/" name "\"\n"
#define END ".byte 0\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
	BEGIN(asset_flame_style) FILE_NAMED("flame.css") END
	BEGIN(asset_flame_script) FILE_NAMED("fit.js") FILE_NAMED("flame.js") END
	BEGIN(asset_page_style)
		FILE_NAMED("page.css")
		FILE_NAMED("page-tables.css")
		FILE_NAMED("page-lanes.css")
	END
	BEGIN(asset_page_body) FILE_NAMED("page.html") END
	BEGIN(asset_page_script)
		FILE_NAMED("page-data.js")
		FILE_NAMED("fit.js")
		FILE_NAMED("page-amounts.js")
		FILE_NAMED("page-elements.js")
		FILE_NAMED("page-tree.js")
		FILE_NAMED("page-model.js")
		FILE_NAMED("page-owners.js")
		FILE_NAMED("page-search.js")
		FILE_NAMED("page-frames.js")
		FILE_NAMED("page-lanes-model.js")
		FILE_NAMED("page-state.js")
		FILE_NAMED("page-store.js")
		FILE_NAMED("page-controls.js")
		FILE_NAMED("page-heading.js")
		FILE_NAMED("page-timeline.js")
		FILE_NAMED("page-flame.js")
		FILE_NAMED("page-table.js")
		FILE_NAMED("page-details.js")
		FILE_NAMED("page-processes.js")
		FILE_NAMED("page-health.js")
		FILE_NAMED("page-stacks.js")
		FILE_NAMED("page-lanes-paint.js")
		FILE_NAMED("page-lanes-input.js")
		FILE_NAMED("page-lanes.js")
		FILE_NAMED("page-waits.js")
		FILE_NAMED("page-locks.js")
		FILE_NAMED("page-main.js")
	END
	".popsection\n");
/* clang-format on */
