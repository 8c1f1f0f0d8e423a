void work(void);
void generated_work(void);
