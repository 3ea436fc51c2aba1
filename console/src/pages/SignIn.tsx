import { api, body } from "../api/client";
import { useChange } from "../api/queries";
import { saveToken } from "../api/token";
import { Button } from "../ui/Button";
import { Labelled } from "../ui/parts";
import { Failure } from "../ui/states";

export function SignIn() {
  const signIn = useChange(async (token: string) => {
    const { role } = await body(api.GET("/", { headers: { Authorization: `Bearer ${token}` } }));
    if (!role) throw new Error("This node does not know that token.");
    saveToken(token);
  });
  return (
    <form className="card stack sign-in" action={(form) => signIn.mutate((form.get("token") as string).trim())}>
      <h1 className="brand">
        <img src="/console/icon.svg" alt="" /> Millrace
      </h1>
      <Labelled label="Token" hint="This node needs an admin or a reader token. It is kept until you close this tab.">
        <input name="token" type="password" required autoFocus />
      </Labelled>
      {signIn.error && <Failure error={signIn.error} />}
      <Button type="submit" tone="primary" disabled={signIn.isPending}>
        Sign in
      </Button>
    </form>
  );
}
