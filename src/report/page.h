/* The files of src/report/page/, which the build turns into strings. */
#ifndef PK_REPORT_PAGE_H
#define PK_REPORT_PAGE_H

extern const char pk_page_style[], pk_page_body[], pk_page_script[];
extern const char pk_coverage_page_style[], pk_coverage_page_script[];

#endif
