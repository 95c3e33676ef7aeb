/* ARM's special registers. Instructions and DWARF number them alike. */
#pragma once

#define ARM_SP 13
#define ARM_LR 14
#define ARM_PC 15
