/* The files in assets/, as text. */
#pragma once

extern const char asset_flame_style[], asset_flame_script[];
extern const char asset_page_style[], asset_page_body[], asset_page_script[];
