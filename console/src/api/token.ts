/** The access token lasts as long as the tab. */

const KEY = "millrace.token";

export const savedToken = (): string | null => sessionStorage.getItem(KEY);
export const saveToken = (token: string) => sessionStorage.setItem(KEY, token);

export function signOut() {
  sessionStorage.removeItem(KEY);
  location.reload();
}
