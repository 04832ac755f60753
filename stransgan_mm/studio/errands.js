// Does what the server asks of the page: save a file, or open a view.
watch('value', () => {
  element.querySelector('a[download]')?.click();
  const view = element.querySelector('[data-view]')?.dataset.view;
  if (view) document.querySelector(`[role=tab][data-tab-id=${view}]`).click();
});
